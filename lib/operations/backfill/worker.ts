import { DynamoDBClient } from '@aws-sdk/client-dynamodb';
import { SetupError, safeMessage } from '../../event/errors.js';
import type { Store } from '../../files/store.js';
import { narrowedTo } from '../../mapping/only.js';
import type { Mapping } from '../../mapping/settings.js';
import { deadlineOf, type LambdaContext } from '../../pipeline/lambda/environment.js';
import type { Telemetry } from '../../pipeline/lambda/telemetry.js';
import { type Processed, Runner } from '../../pipeline/pipeline.js';
import { type Quarantine, readJsonObject } from '../../pipeline/quarantine.js';
import type { Sink } from '../../sinks/sink.js';
import { readHorizon } from '../../sinks/sql/bookkeeping/prune.js';
import type { Database } from '../../sinks/sql/database.js';
import {
  exportSource,
  filePart,
  type PlannedFile,
  planExports,
} from '../../sources/dynamodb/export-source.js';
import { ReadCapacity, type Segment, segmentPart, segmentsOf } from '../../sources/dynamodb/scan.js';
import { describeInFirstEra } from '../../sources/dynamodb/table.js';
import { dynamoTableOf } from '../locations.js';
import { type Checkpoints, checkMapped, load } from './load.js';
import { type BackfillRequest, DEFAULT_CONCURRENCY, DEFAULT_READ_CAPACITY } from './request.js';

/** Time to finish the pages in hand, even if the cluster has to be woken for them. */
const RESERVE_MS = 180_000;

type Share = { readonly file: PlannedFile } | { readonly segment: Segment; readonly readCapacity: number };

/** The execution history shows this, so the key that a scan has reached stays in the object `progress`. */
export type Task = Share & Pick<BackfillRequest, 'only'> & { readonly progress: string };

export type WorkerEvent =
  | { readonly step: 'plan'; readonly request: BackfillRequest; readonly run: string }
  | { readonly step: 'work'; readonly task: Task };

export interface WorkerParts {
  readonly sinks: readonly Sink[];
  readonly quarantine: Quarantine;
  readonly database?: Database;
  readonly mappings: () => Promise<readonly Mapping[]>;
  /** Holds each run's tasks, and how far each has come. */
  readonly store: Store;
  readonly telemetry: Telemetry;
}

/** The two steps of the stack's state machine. Either can be called again after a failure. */
export function backfillWorker({ sinks, quarantine, database, mappings, store, telemetry }: WorkerParts) {
  const client = new DynamoDBClient({});
  const names = sinks.map(({ name }) => name);

  async function sharesOf(request: BackfillRequest, concurrency: number): Promise<Share[]> {
    const { source, key, force, readCapacity = DEFAULT_READ_CAPACITY } = request;
    const chosen = narrowedTo(await mappings(), request.only);
    const name = dynamoTableOf(String(source));
    if (name !== undefined) {
      const table = await describeInFirstEra(name, client);
      checkMapped([table.table], chosen, names);
      const segments = segmentsOf(table, { concurrency, readCapacity });
      return segments.map((segment) => ({ segment, readCapacity: readCapacity / concurrency }));
    }
    if (!String(source).startsWith('s3://')) {
      throw new SetupError(
        'the stack cannot read this source',
        'give dynamodb://Table or s3://bucket/prefix',
      );
    }
    const horizon = database && !force ? await readHorizon(database) : undefined;
    const files = await planExports(source, { mappings: chosen, key, horizon });
    if (files.length > 0) checkMapped(exportSource(files).tables, chosen, names);
    return files.map((file) => ({ file }));
  }

  async function plan(request: BackfillRequest, run: string) {
    const { concurrency = DEFAULT_CONCURRENCY, only } = request;
    const shares = await sharesOf(request, concurrency);
    const tasks = shares.map(
      (share, index): Task => ({ ...share, only, progress: `${run}/progress/${index}.json` }),
    );
    const key = `${run}/tasks.json`;
    await store.put(key, JSON.stringify(tasks));
    return { key, concurrency };
  }

  async function work(task: Task, context?: LambdaContext) {
    const deadline = deadlineOf(context, RESERVE_MS, 1 / 2);
    const part =
      'file' in task
        ? filePart(task.file)
        : segmentPart(task.segment, new ReadCapacity(task.readCapacity), client);
    const checkpoints = ((await readJsonObject(store, task.progress)) ?? {}) as Checkpoints;
    const runner = new Runner(sinks, quarantine, narrowedTo(await mappings(), task.only), telemetry.notice);
    async function onPage(results: readonly Processed[]): Promise<void> {
      for (const { summary, problems, unmapped } of results)
        telemetry.processed(summary, problems, { unmapped });
      await store.put(task.progress, JSON.stringify(checkpoints));
    }
    const options = { runner, concurrency: 1, checkpoints, deadline, onPage };
    return { done: await load({ parts: [part], width: 1 }, options), task };
  }

  return async (event: WorkerEvent, context?: LambdaContext) => {
    try {
      return await (event.step === 'plan' ? plan(event.request, event.run) : work(event.task, context));
    } catch (error) {
      // Lambda logs what is thrown, and the state machine gives up at once on a SetupError.
      const isSetup = error instanceof SetupError || /^AccessDenied/.test((error as Error).name);
      throw new (isSetup ? SetupError : Error)(safeMessage(error));
    }
  };
}
