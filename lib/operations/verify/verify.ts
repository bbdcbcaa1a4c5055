import { SetupError, throwAny } from '../../event/errors.js';
import { Temporal } from '../../event/temporal.js';
import { qualifiedName, type SourceTable, type WAEvent } from '../../event/wa-event.js';
import { mappingsFor, unnamedStreams } from '../../mapping/route.js';
import type { Mapping } from '../../mapping/settings.js';
import type { Database } from '../../sinks/sql/database.js';
import { Targets } from '../../sinks/sql/target/targets.js';
import { connect, existingDatabase } from '../../sinks/sql/transports/connect.js';
import { pick } from '../../sinks/sql/write/edit.js';
import { withSource } from '../backfill/open-source.js';
import type { BackfillRequest } from '../backfill/request.js';
import type { Observer } from '../locations.js';
import { compare } from './compare.js';
import { ExtraRows, whyRowsMayBelong } from './extra-rows.js';
import { Mismatches, type VerifyContext, waitSince } from './mismatches.js';
import { Repairs } from './repair.js';
import { Replica } from './replica.js';
import { addReason, type Report } from './report.js';
import { exportedSource, liveSource, type VerifiedSource } from './source.js';

export interface VerifyOptions {
  readonly repair?: boolean;
  /** How long a change may take to reach the replica, in milliseconds. */
  readonly wait: number;
}

/** Opens the source and the database for {@link verify}. */
export async function verifySource(
  request: BackfillRequest & VerifyOptions,
  db: string,
  mappings: readonly Mapping[],
  observer: Observer,
): Promise<Report[]> {
  const database = await connect(existingDatabase(db));
  // An old export can revive no row unless it repairs.
  const force = request.force || !request.repair;
  return withSource({ ...request, force }, { mappings, db, database }, (source, files) =>
    verify(database, files ? exportedSource(files) : liveSource(source), mappings, request, observer),
  ).finally(() => database.close());
}

/** Compares each replicated table of a source with it, through its mapping. Writes nothing unless it repairs. */
async function verify(
  database: Database,
  source: VerifiedSource,
  mappings: readonly Mapping[],
  { repair, wait }: VerifyOptions,
  { onProgress }: Observer,
): Promise<Report[]> {
  const context = { source, wait: source.asOf ? 0 : wait, repairs: repair ? new Repairs() : undefined };
  const verification = new Verification(new Targets(database, repair ? undefined : {}), mappings, context);
  const mismatches = new Mismatches(context);
  let rows = 0;
  for await (const events of source.read()) {
    for (const replica of await verification.open(events)) {
      const { expected, unfit } = await verification.claim(replica, events);
      replica.report.rows += expected.length + unfit.length;
      replica.report.unfit += unfit.length;
      for (const { reason } of unfit) addReason(replica.report, reason);
      await mismatches.add(replica, await compare(replica, expected));
    }
    rows += events.length;
    onProgress(rows, source.rowCount);
  }
  const replicas = await verification.open([]);
  const readAt = Date.now();
  await mismatches.settle();
  await verification.settleExtras(readAt);
  await context.repairs?.finish();
  return replicas.map(({ report }) => report);
}

/** The tables of one source, and the keys in each that the source has yet to account for. */
class Verification {
  readonly #peers: readonly Mapping[];
  readonly #replicas = new Map<Mapping, Replica>();
  /** By target, since several mappings may write one. */
  readonly #extras = new Map<string, ExtraRows>();

  constructor(
    readonly targets: Targets,
    readonly mappings: readonly Mapping[],
    readonly context: VerifyContext,
  ) {
    this.#peers = replicating(context.source.table, mappings);
  }

  /** Every table that exists so far. Rows are needed first, since `create` goes by them. */
  async open(events: readonly WAEvent[]): Promise<Replica[]> {
    const { source } = this.context;
    const opened: Replica[] = [];
    for (const mapping of this.#peers.filter((each) => !this.#replicas.has(each))) {
      const replica = await Replica.open(this.targets, { mapping, table: source.table, events });
      if (replica) opened.push(replica);
    }
    for (const replica of opened) this.#replicas.set(replica.mapping, replica);
    for (const replica of opened) {
      const sharing = this.#sharing(replica);
      const peers = sharing
        .filter((each) => keyNamesOf(each) === keyNamesOf(replica))
        .map(({ mapping }) => mapping);
      const reasons = sharing.map((each) => whyRowsMayBelong(each, peers, this.mappings));
      replica.report.extraUnknown = reasons.find(Boolean);
      if (!replica.report.extraUnknown && !this.#extras.has(tagOf(replica))) {
        this.#extras.set(tagOf(replica), await ExtraRows.of(replica));
      }
    }
    return [...this.#replicas.values()];
  }

  /** Maps source rows, and crosses their keys off. A row that does not fit still keeps its key from being extra. */
  async claim(replica: Replica, events: readonly WAEvent[]): ReturnType<Replica['expect']> {
    const { expected, unfit } = await replica.expect(events);
    const places = [...expected, ...unfit.flatMap(({ place }) => place ?? [])];
    await this.#extras.get(tagOf(replica))?.claim(replica, places);
    return { expected, unfit };
  }

  /** A target's key cannot always be turned back into the source's, so the second look is a whole read. */
  async settleExtras(readAt: number): Promise<void> {
    const { source } = this.context;
    const left = () => [...this.#extras.values()].filter((extras) => extras.areLeft);
    if (left().length > 0) await waitSince(readAt, this.context);
    for (const extras of left()) {
      if (await extras.mark()) continue;
      this.#extras.delete(tagOf(extras.replica));
      for (const { report } of this.#sharing(extras.replica)) {
        report.extraUnknown = 'another source table has written rows to the target';
      }
    }
    const time = source.asOf ?? Temporal.fromEpoch('timestamp', Date.now(), 'milliseconds');
    const claimants = left().flatMap(({ replica }) => this.#sharing(replica));
    for await (const events of claimants.length > 0 && !source.asOf ? source.read() : []) {
      for (const replica of claimants) await this.claim(replica, events);
    }
    for (const extras of left()) await extras.report(time, this.context);
  }

  #sharing(replica: Replica): Replica[] {
    return [...this.#replicas.values()].filter((each) => tagOf(each) === tagOf(replica));
  }
}

const tagOf = ({ binding }: Replica) => binding.target.tag;

function keyNamesOf({ binding }: Replica): string {
  return JSON.stringify(pick(binding.columns, binding.key).map(({ name }) => name));
}

function replicating(table: SourceTable, mappings: readonly Mapping[]): Mapping[] {
  throwAny(unnamedStreams([table], mappings));
  const takers = mappingsFor(table, mappings, 'sql').filter(({ sql }) => sql?.mode === 'replicate');
  const paused = takers.find((mapping) => mapping.paused);
  if (paused)
    throw new SetupError(`mapping "${paused.name}" is paused`, 'remove paused and redrive, then verify');
  if (takers.length > 0) return takers;
  throw new SetupError(
    `no mapping replicates "${qualifiedName(table)}" to a SQL table`,
    'logs and the lake cannot be verified',
  );
}
