import type { StreamRecord } from '../decode/record.js';
import { loadMappings } from '../mapping/load.js';
import { sinksOf } from '../mapping/route.js';
import type { MappingInput } from '../mapping/settings.js';
import { withoutDefaults } from '../mapping/ssm/parameter.js';
import { gatherMappings, validateMapping } from '../mapping/validate.js';
import { lambdaEvent } from './events.js';
import { startHandler } from './handler.js';
import { type LocalAws, type LocalAwsOptions, startLocalAws } from './stand-ins/local-aws.js';
import type { LocalObject } from './stand-ins/s3/s3.js';

export interface LocalTailraceOptions extends LocalAwsOptions {
  /** A file or folder of mappings, or the mappings themselves. */
  readonly mappings: string | readonly MappingInput[];
}

export interface LocalTailrace extends Pick<LocalAws, 'query' | 'close'> {
  readonly aws: LocalAws;
  /** Delivers one batch to each sink that a mapping uses. Fails, with the handler's log, if one holds it. */
  send(records: readonly StreamRecord[]): Promise<void>;
  /** The objects in the quarantine bucket. */
  quarantine(): LocalObject[];
  /** The Parquet files in the lake. */
  lakeFiles(prefix?: string): LocalObject[];
}

/** Starts the real handlers with your mappings, over local stand-ins for AWS. */
export async function startTailrace({
  mappings: given,
  ...options
}: LocalTailraceOptions): Promise<LocalTailrace> {
  const mappings =
    typeof given === 'string'
      ? await loadMappings(given)
      : gatherMappings(given, (input, index) => [validateMapping(input, `mappings[${index}]`)]);
  const sinks = sinksOf(mappings);
  const aws = await startLocalAws(sinks.includes('sql') ? options : { ...options, database: false });
  aws.putMapping(mappings.map(withoutDefaults));
  const handlers = sinks.map((sink) => ({ sink, ...startHandler(`${sink}-sink`, aws.env) }));

  return {
    aws,
    query: aws.query,
    async send(records) {
      for (const { sink, invoke } of handlers) {
        const { response, error, log } = await invoke(lambdaEvent(records));
        if (error || response?.batchItemFailures?.length) {
          throw new Error([`the ${sink} sink held the batch`, error, ...log].filter(Boolean).join('\n'));
        }
      }
    },
    quarantine: () => aws.objects(aws.env.TAILRACE_QUARANTINE_BUCKET),
    lakeFiles: (prefix) =>
      aws.objects(aws.env.TAILRACE_LAKE_BUCKET, prefix).filter(({ key }) => key.endsWith('.parquet')),
    async close() {
      await Promise.all(handlers.map((handler) => handler.close()));
      await aws.close();
    },
  };
}
