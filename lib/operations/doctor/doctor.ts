import { dynamoTable } from '../../decode/dynamodb.js';
import { loadMappings } from '../../mapping/load.js';
import { takesTable } from '../../mapping/route.js';
import { loadHashKey } from '../../mapping/secrets.js';
import type { Mapping } from '../../mapping/settings.js';
import { routeEvents } from '../../pipeline/routing.js';
import type { Route, Sink } from '../../sinks/sink.js';
import { nearMisses, unnamedStreams, untakenTables } from '../plan/coverage.js';
import { quarantineWarnings } from '../plan/reasons.js';
import { reading } from '../reading.js';
import { byTable, dynamoTableOf, joinSamples, readSample, type Sample } from '../sample.js';
import { checkDatabase } from './database.js';
import { checking, type Finding, finding } from './finding.js';
import { checkMappings, namedTable, subjectOf } from './mappings.js';
import { checkProducer, checkStream } from './sources.js';

export interface DoctorOptions {
  readonly mappings: string;
  readonly db?: string;
  readonly lake?: string;
  /** Event files and `dynamodb://Table`. */
  readonly inputs: readonly string[];
  /** The DynamoDB tables that a stack reads. */
  readonly tables?: readonly string[];
  readonly limit?: number;
}

const LEVELS = ['error', 'warning', 'note'];

/** Every problem that can be found by reading, the errors first. AWS is asked only about what names it. */
export async function diagnose(options: DoctorOptions): Promise<Finding[]> {
  const { db, inputs, tables = [], limit } = options;
  const findings: Finding[] = [];
  const check = async (subject: string, work: () => Promise<Finding[] | undefined>) =>
    findings.push(...(await checking(subject, async () => (await work()) ?? [])));

  let mappings: Mapping[] = [];
  await check('mappings', async () => {
    mappings = await loadMappings(options.mappings);
    return [];
  });

  const streams = [...new Set([...tables, ...inputs.flatMap((input) => dynamoTableOf(input) ?? [])])];
  for (const name of streams) await check(`source ${name}`, () => checkStream(name));
  const samples: Partial<Sample>[] = [{ streamedTables: streams.map((name) => dynamoTable(name)) }];
  for (const input of inputs) {
    await check(
      `source ${dynamoTableOf(input) ?? input}`,
      async () => void samples.push(await readSample([input], limit)),
    );
  }
  const sample = joinSamples(samples);
  findings.push(...checkProducer(sample));

  const sampled = byTable(sample.events).map(({ table }) => table);
  const unsampled = mappings.filter((mapping) => !sampled.some((table) => takesTable(mapping, table)));
  if (mappings.length) {
    findings.push(
      ...unnamedStreams(sample, mappings).map((message) => finding('error', 'mappings', message)),
      ...[...untakenTables(sample, mappings), ...nearMisses(sample, mappings)].map((message) =>
        finding('warning', 'mappings', message),
      ),
      ...checkMappings(mappings, [...sampled, ...unsampled.map(namedTable)]),
    );
  }

  const isOnAws = streams.length > 0 || /^(?:arn|stack):/i.test(db ?? '');
  for (const mapping of mappings.filter(({ hashKeySecret }) => hashKeySecret)) {
    if (isOnAws) await check(subjectOf(mapping), async () => void (await loadHashKey(mapping)));
    else
      findings.push(
        finding(
          'note',
          subjectOf(mapping),
          'its hash key was not read; give --stack or a cluster to check it',
        ),
      );
  }

  const routesTo = (sink: Sink['name']) =>
    mappings.length ? routeEvents(sample.events, mappings, sink).routes : [];
  const routes = routesTo('sql');
  const bare = mappings.filter(
    (mapping) => mapping.sql && !routes.some((route) => route.mapping === mapping),
  );
  if (db !== undefined) {
    const named = bare
      .filter(namesItsTarget)
      .map((mapping): Route => ({ mapping, table: namedTable(mapping), events: [] }));
    for (const mapping of bare) {
      const unchecked = namesItsTarget(mapping)
        ? "the source's columns and the producer's settings were"
        : 'its tables were';
      findings.push(finding('note', subjectOf(mapping), `${unchecked} not checked; give sample events`));
    }
    await check('database', () => reading(db, (database) => checkDatabase(database, [...routes, ...named])));
  } else if (mappings.some(({ sql }) => sql)) {
    findings.push(finding('note', 'database', 'tables and grants were not checked; give --db or --stack'));
  }

  const toLake = routesTo('parquet');
  if (toLake.length) await check('lake', () => checkLake(toLake, options.lake));

  const distinct = new Map(findings.map((each) => [JSON.stringify(each), each]));
  return [...distinct.values()].sort((a, b) => LEVELS.indexOf(a.level) - LEVELS.indexOf(b.level));
}

/** Whether the target's name is known without a record. */
function namesItsTarget(mapping: Mapping): boolean {
  const template = mapping.sql?.table ?? '';
  const { schema, name } = namedTable(mapping);
  const isKnown = (part: string, value = '*') => !template.includes(`\${${part}}`) || !/[*?]/.test(value);
  return isKnown('table', name) && isKnown('schema', schema);
}

async function checkLake(routes: readonly Route[], lake: string | undefined): Promise<Finding[]> {
  const [{ planLake }, { openStore }] = await Promise.all([
    import('../plan/lake.js'),
    import('../../files/open-store.js'),
  ]);
  const { problems, notes, rejected } = await planLake(
    routes,
    lake === undefined ? undefined : openStore(lake),
  );
  return [
    ...problems.map((message) => finding('error', 'lake', message)),
    ...[...notes, ...quarantineWarnings(rejected)].map((message) => finding('warning', 'lake', message)),
  ];
}
