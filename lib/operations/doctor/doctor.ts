import { dynamoTable } from '../../decode/dynamodb.js';
import { conflictsAmong } from '../../mapping/conflicts.js';
import { loadMappings } from '../../mapping/load.js';
import type { SinkName } from '../../mapping/route.js';
import { asAppliedTo, namedTable, sinksOf, takesTable, unnamedStreams } from '../../mapping/route.js';
import { loadHashKey } from '../../mapping/secrets.js';
import type { Mapping } from '../../mapping/settings.js';
import { unmappedAmong, unmappedNotes } from '../../mapping/unmapped.js';
import { routeEvents } from '../../pipeline/routing.js';
import { reading } from '../destinations.js';
import { dynamoTableOf, type Locations } from '../locations.js';
import { leaksIn } from '../plan/leaks.js';
import { SinkPreview, type Written } from '../plan/preview.js';
import { byTable, coverageNotes, joinSamples, readSample, type Sample } from '../sample.js';
import { checkDataApi } from './data-api.js';
import { checkDatabase } from './database.js';
import { type Finding, Findings, quarantineWarnings, subjectOf } from './finding.js';
import { checkMappings, unseenMasks } from './mappings.js';
import { checkProducer, checkStream } from './sources.js';

export interface DoctorOptions extends Locations {
  readonly mappings: string;
  /** Event files and `dynamodb://Table`. */
  readonly inputs: readonly string[];
  readonly limit?: number;
}

/** Every problem that can be found by reading, the errors first. AWS is asked only about what names it. */
export async function diagnose(options: DoctorOptions): Promise<Finding[]> {
  const { db, inputs, tables = [], limit } = options;
  const findings = new Findings();
  const mappings = (await findings.check('mappings', () => loadMappings(options.mappings))) ?? [];

  const streams = [...new Set([...tables, ...inputs.flatMap((input) => dynamoTableOf(input) ?? [])])];
  for (const name of streams) await findings.check(`source ${name}`, () => checkStream(findings, name));
  const samples: Partial<Sample>[] = [{ streamedTables: streams.map((name) => dynamoTable(name)) }];
  for (const input of inputs) {
    const subject = `source ${dynamoTableOf(input) ?? input}`;
    await findings.check(subject, async () => samples.push(await readSample([input], limit)));
  }
  const sample = joinSamples(samples);
  checkProducer(findings, sample);

  const sampled = byTable(sample.events).map(({ table }) => table);
  const unsampled = mappings.filter((mapping) => !sampled.some((table) => takesTable(mapping, table)));
  findings.addAll('error', 'mappings', unnamedStreams(sample.streamedTables, mappings));
  findings.addAll('warning', 'mappings', coverageNotes(sample, mappings));
  findings.addAll('warning', 'mappings', unmappedNotes(unmappedAmong(sample.events, mappings)));
  findings.addAll('error', 'mappings', conflictsAmong(mappings));
  checkMappings(findings, mappings, [...sampled, ...unsampled.map(namedTable)]);

  const isCluster = /^(?:arn|stack):/i.test(db ?? '');
  const isOnAws = streams.length > 0 || isCluster;
  for (const mapping of mappings.filter(({ hashKeySecret }) => hashKeySecret)) {
    const subject = subjectOf(mapping);
    if (isOnAws || process.env.TAILRACE_HASH_KEY) await findings.check(subject, () => loadHashKey(mapping));
    else findings.add('note', subject, 'its hash key was not read', 'give --stack or a cluster to check it');
  }

  const routesTo = (sink: SinkName) => (mappings.length ? routeEvents(sample.events, mappings, sink) : []);
  const routes = routesTo('sql');
  let written: Written[] = routes.map((route) => ({ route }));
  if (db !== undefined) {
    for (const mapping of mappings) {
      if (!mapping.sql || routes.some((route) => route.mapping.name === mapping.name)) continue;
      const isNamed = namesItsTarget(mapping);
      const table = namedTable(mapping);
      if (isNamed) routes.push({ mapping: asAppliedTo(table, mapping, mappings), table, events: [] });
      const unchecked = isNamed ? "the source's columns and the producer's settings" : 'its tables';
      findings.add('note', subjectOf(mapping), `${unchecked} were not checked`, 'give sample events');
    }
    await findings.check('database', () =>
      reading(db, async (opened) => {
        written = await checkDatabase(findings, opened, routes, mappings);
        if (isCluster) await checkDataApi(findings, opened);
      }),
    );
  } else if (sinksOf(mappings).includes('sql')) {
    findings.add('note', 'database', 'tables and grants were not checked', 'give --db or --stack');
  }

  const toLake = routesTo('parquet');
  for (const route of [...routes, ...toLake])
    findings.addAll('warning', subjectOf(route.mapping), unseenMasks(route));
  findings.addAll('warning', 'mappings', leaksIn([...written, ...toLake.map((route) => ({ route }))]));
  const { lake } = options;
  if (lake !== undefined) {
    const { lakeTypeConflicts } = await import('../change/refusals.js');
    await findings.check('lake', async () =>
      findings.addAll('error', 'lake', await lakeTypeConflicts(mappings, lake)),
    );
  }
  if (toLake.length) {
    const preview = new SinkPreview();
    const { planLake } = await import('../plan/lake.js');
    if (await findings.check('lake', () => planLake(toLake, options.lake, preview))) {
      findings.addAll('error', 'lake', preview.problems);
      findings.addAll('warning', 'lake', [...preview.notes, ...quarantineWarnings(preview.rejected)]);
    }
  }
  return findings.sorted();
}

/** Whether the target's name is known without a record. */
function namesItsTarget(mapping: Mapping): boolean {
  const template = mapping.sql?.table ?? '';
  const { schema, name } = namedTable(mapping);
  const isKnown = (part: string, value = '*') => !template.includes(`\${${part}}`) || !/[*?]/.test(value);
  return isKnown('table', name) && isKnown('schema', schema);
}
