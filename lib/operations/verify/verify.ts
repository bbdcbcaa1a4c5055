import { SetupError } from '../../event/errors.js';
import { Temporal } from '../../event/temporal.js';
import { qualifiedName, type SourceTable, type WAEvent } from '../../event/wa-event.js';
import { router } from '../../mapping/route.js';
import type { Mapping } from '../../mapping/settings.js';
import { checkNamed } from '../../pipeline/deliver.js';
import type { Database } from '../../sinks/sql/database.js';
import { pick } from '../../sinks/sql/write/edit.js';
import { compare } from './compare.js';
import { ExtraRows } from './extra-rows.js';
import { Mismatches, type VerifyContext, waitSince } from './mismatches.js';
import { Repairs } from './repair.js';
import { Replica } from './replica.js';
import { addReason, type Report } from './report.js';
import { whyRowsMayBelong } from './sharing.js';
import type { VerifiedSource } from './source.js';

export interface VerifyOptions {
  readonly repair?: boolean;
  /** How long a change may take to reach the replica, in milliseconds. */
  readonly wait: number;
  /** Hears how many source rows have been compared. */
  readonly onProgress?: (rows: number) => void;
}

/** Compares each replicated table of a source with it, through its mapping. Writes nothing unless it repairs. */
export async function verify(
  database: Database,
  truth: VerifiedSource,
  mappings: readonly Mapping[],
  { repair, wait, onProgress }: VerifyOptions,
): Promise<Report[]> {
  const inquiry = { truth, wait: truth.asOf ? 0 : wait, repairs: repair ? new Repairs() : undefined };
  const verification = new Verification(database, mappings, inquiry);
  const suspects = new Mismatches(inquiry);
  let rows = 0;
  for await (const events of truth.read()) {
    for (const replica of await verification.open(events)) {
      const { expected, unfit } = await verification.claim(replica, events);
      replica.report.rows += expected.length + unfit.length;
      replica.report.unfit += unfit.length;
      for (const { reason } of unfit) addReason(replica.report, reason);
      await suspects.add(replica, await compare(replica, expected));
    }
    rows += events.length;
    onProgress?.(rows);
  }
  const replicas = await verification.open([]);
  const readAt = Date.now();
  await suspects.settle();
  await verification.settleStrays(readAt);
  await inquiry.repairs?.finish();
  return replicas.map(({ report }) => report);
}

/** The tables of one source, and the keys in each that the source has yet to account for. */
class Verification {
  readonly #peers: readonly Mapping[];
  readonly #replicas = new Map<Mapping, Replica>();
  /** By target, since several mappings may write one. */
  readonly #strays = new Map<string, ExtraRows>();

  constructor(
    readonly database: Database,
    readonly mappings: readonly Mapping[],
    readonly inquiry: VerifyContext,
  ) {
    this.#peers = replicating(inquiry.truth.table, mappings);
  }

  /** Every table that exists so far. Rows are needed first, since `create` goes by them. */
  async open(events: readonly WAEvent[]): Promise<Replica[]> {
    const { truth, repairs } = this.inquiry;
    const opened: Replica[] = [];
    for (const mapping of this.#peers.filter((each) => !this.#replicas.has(each))) {
      const replica = await Replica.open(
        this.database,
        { mapping, table: truth.table, events },
        Boolean(repairs),
      );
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
      if (!replica.report.extraUnknown && !this.#strays.has(tagOf(replica))) {
        this.#strays.set(tagOf(replica), await ExtraRows.of(replica));
      }
    }
    return [...this.#replicas.values()];
  }

  /** Maps source rows, and crosses their keys off. A row that does not fit still keeps its key from being extra. */
  async claim(replica: Replica, events: readonly WAEvent[]): ReturnType<Replica['expect']> {
    const { expected, unfit } = await replica.expect(events);
    const places = [...expected, ...unfit.flatMap(({ place }) => place ?? [])];
    await this.#strays.get(tagOf(replica))?.claim(replica, places);
    return { expected, unfit };
  }

  /** A target's key cannot always be turned back into the source's, so the second look is a whole read. */
  async settleStrays(readAt: number): Promise<void> {
    const { truth } = this.inquiry;
    const left = () => [...this.#strays.values()].filter((strays) => strays.areLeft);
    if (left().length > 0) await waitSince(readAt, this.inquiry);
    for (const strays of left()) {
      if (await strays.mark()) continue;
      this.#strays.delete(tagOf(strays.replica));
      for (const { report } of this.#sharing(strays.replica)) {
        report.extraUnknown = 'another source table has written rows to the target';
      }
    }
    const time = truth.asOf ?? Temporal.fromEpoch('timestamp', Date.now(), 'milliseconds');
    const claimants = left().flatMap(({ replica }) => this.#sharing(replica));
    for await (const events of claimants.length > 0 && !truth.asOf ? truth.read() : []) {
      for (const replica of claimants) await this.claim(replica, events);
    }
    for (const strays of left()) await strays.convict(time, this.inquiry);
  }

  #sharing(replica: Replica): Replica[] {
    return [...this.#replicas.values()].filter((each) => tagOf(each) === tagOf(replica));
  }
}

const tagOf = ({ layout }: Replica) => layout.target.tag;

function keyNamesOf({ binding }: Replica): string {
  return JSON.stringify(pick(binding.columns, binding.key).map(({ name }) => name));
}

function replicating(table: SourceTable, mappings: readonly Mapping[]): Mapping[] {
  checkNamed(table, mappings);
  const takers = router(mappings, 'sql')(table).filter(({ sql }) => sql?.mode === 'replicate');
  const paused = takers.find((mapping) => mapping.paused);
  if (paused)
    throw new SetupError(`mapping "${paused.name}" is paused`, 'remove paused and redrive, then verify');
  if (takers.length > 0) return takers;
  throw new SetupError(
    `no mapping replicates "${qualifiedName(table)}" to a SQL table`,
    'logs and the lake cannot be verified',
  );
}
