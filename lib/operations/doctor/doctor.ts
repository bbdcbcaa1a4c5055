import { dynamoTable } from '../../decode/dynamodb.js';
import { loadMappings } from '../../mapping/load.js';
import type { Route, SinkName } from '../../mapping/route.js';
import { sinksOf, takesTable, unnamedStreams } from '../../mapping/route.js';
import { loadHashKey } from '../../mapping/secrets.js';
import type { Mapping } from '../../mapping/settings.js';
import { routeEvents } from '../../pipeline/routing.js';
import { reading } from '../destinations.js';
import type { Locations } from '../locations.js';
import { dynamoTableOf } from '../locations.js';
import { SinkPreview } from '../plan/preview.js';
import { byTable, coverageNotes, joinSamples, readSample, type Sample } from '../sample.js';
import { checkDatabase } from './database.js';
import { checking, type Finding, findingsOf, quarantineWarnings, subjectOf } from './finding.js';
import { checkMappings, namedTable } from './mappings.js';
import { checkProducer, checkStream } from './sources.js';

export interface DoctorOptions extends Locations {
  readonly mappings: string;
  /** Event files and `dynamodb://Table`. */
  readonly inputs: readonly string[];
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
  const note = (subject: string, problem: string, remedy: string) =>
    findings.push(...findingsOf('note', subject, { problem, remedy }));
  findings.push(
    ...findingsOf('error', 'mappings', ...unnamedStreams(sample.streamedTables, mappings)),
    ...findingsOf('warning', 'mappings', ...coverageNotes(sample, mappings)),
    ...checkMappings(mappings, [...sampled, ...unsampled.map(namedTable)]),
  );

  const isOnAws = streams.length > 0 || /^(?:arn|stack):/i.test(db ?? '');
  for (const mapping of mappings.filter(({ hashKeySecret }) => hashKeySecret)) {
    if (isOnAws) await check(subjectOf(mapping), async () => void (await loadHashKey(mapping)));
    else note(subjectOf(mapping), 'its hash key was not read', 'give --stack or a cluster to check it');
  }

  const routesTo = (sink: SinkName) => (mappings.length ? routeEvents(sample.events, mappings, sink) : []);
  const routes = routesTo('sql');
  if (db !== undefined) {
    for (const mapping of mappings.filter(
      (each) => each.sql && !routes.some((route) => route.mapping === each),
    )) {
      const isNamed = namesItsTarget(mapping);
      if (isNamed) routes.push({ mapping, table: namedTable(mapping), events: [] });
      const unchecked = isNamed ? "the source's columns and the producer's settings" : 'its tables';
      note(subjectOf(mapping), `${unchecked} were not checked`, 'give sample events');
    }
    await check('database', () => reading(db, (database) => checkDatabase(database, routes)));
  } else if (sinksOf(mappings).includes('sql')) {
    note('database', 'tables and grants were not checked', 'give --db or --stack');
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
  const preview = new SinkPreview();
  await (await import('../plan/lake.js')).planLake(routes, lake, preview);
  return [
    ...findingsOf('error', 'lake', ...preview.problems),
    ...findingsOf('warning', 'lake', ...preview.notes, ...quarantineWarnings(preview.rejected)),
  ];
}
