import { SetupError, throwAny } from '../../event/errors.js';
import { Temporal } from '../../event/temporal.js';
import { qualifiedName, type SourceTable, type WAEvent } from '../../event/wa-event.js';
import { mappingsFor, unnamedStreams } from '../../mapping/route.js';
import type { Mapping } from '../../mapping/settings.js';
import { totalled, type Unmapped, unmappedAmong } from '../../mapping/unmapped.js';
import { displayName } from '../../sinks/sql/table.js';
import { Targets, targetNameOf } from '../../sinks/sql/target/targets.js';
import { connect, existingDatabase } from '../../sinks/sql/transports/connect.js';
import { withSource } from '../backfill/open-source.js';
import type { BackfillRequest } from '../backfill/request.js';
import type { Observer } from '../locations.js';
import { Comparisons } from './comparisons.js';
import { ExtraRows, whyRowsMayBelong } from './extra-rows.js';
import { Mismatches, type VerifyContext, waitSince } from './mismatches.js';
import { Repairs } from './repair.js';
import { Replica } from './replica.js';
import { addReason, emptyReport, type Report } from './report.js';
import { exportedSource, liveSources } from './source.js';

/** Compares each replicated table of a source with it, through its mapping. Writes nothing unless it repairs. */
export async function verifySource(
  request: BackfillRequest & Pick<VerifyContext, 'wait'> & { readonly repair?: boolean },
  db: string,
  mappings: readonly Mapping[],
  observer: Observer,
): Promise<Report[]> {
  const { repair, wait } = request;
  const database = await connect(existingDatabase(db));
  // An old export can revive no row unless it repairs.
  const force = request.force || !repair;
  return withSource({ ...request, force }, { mappings, db, database }, async (opened, files) => {
    const reports: Report[] = [];
    for (const source of files ? [exportedSource(files)] : liveSources(opened, mappings, observer.onNotice)) {
      const context = { source, wait: source.asOf ? 0 : wait, repairs: repair ? new Repairs() : undefined };
      const targets = new Targets(database, repair ? undefined : {});
      reports.push(...(await new Verification(targets, mappings, context).run(observer)));
    }
    return reports;
  }).finally(() => database.close());
}

/** The tables of one source, and the keys in each that the source has yet to account for. */
class Verification {
  readonly #peers: readonly Mapping[];
  readonly #replicas = new Map<Mapping, Replica>();
  /** By target, since several mappings may write one. */
  readonly #extraRows = new Map<string, ExtraRows>();
  readonly #stop = new AbortController();

  constructor(
    readonly targets: Targets,
    readonly mappings: readonly Mapping[],
    readonly context: VerifyContext,
  ) {
    this.#peers = replicating(context.source.table, mappings);
  }

  async run({ onProgress }: Observer): Promise<Report[]> {
    const { source, repairs } = this.context;
    const mismatches = new Mismatches(this.context);
    const comparisons = new Comparisons(mismatches);
    const listings = () => Array.from(this.#extraRows.values(), ({ listed }) => listed);
    let rows = 0;
    let unmapped: Unmapped[] = [];
    try {
      for await (const events of source.read()) {
        for (const replica of await this.#open(events)) {
          const { expected, unfit } = await this.#claim(replica, events);
          replica.report.rows += expected.length + unfit.length;
          replica.report.unfit += unfit.length;
          for (const { reason } of unfit) addReason(replica.report, reason);
          await comparisons.begin(replica, events, expected);
        }
        unmapped = totalled([...unmapped, ...unmappedAmong(events, this.mappings)]);
        rows += events.length;
        onProgress(rows, source.rowCount);
      }
      await comparisons.finish();
      await this.#open([]);
      await Promise.all(listings());
    } finally {
      this.#stop.abort();
      await Promise.allSettled([comparisons.abandon(), ...listings()]);
    }
    const replicas = [...this.#replicas.values()];
    const readAt = Date.now();
    await mismatches.settle();
    await this.#settleExtraRows(readAt);
    await repairs?.finish();
    const reports = replicas.map((each) => ({
      ...each.report,
      frozenColumns: each.frozenAmong(this.mappings),
    }));
    // A table that `create` never made, because no item fits its mapping, must not pass unmentioned.
    const unmade = unmapped.length ? this.#peers.filter((mapping) => !this.#replicas.has(mapping)) : [];
    for (const mapping of unmade)
      reports.push(emptyReport(mapping.name, displayName(targetNameOf({ mapping, table: source.table }))));
    return reports.map((report) => ({ ...report, unmapped }));
  }

  /** Every table that exists so far. Rows are needed first, since `create` goes by them. */
  async #open(events: readonly WAEvent[]): Promise<Replica[]> {
    const { source } = this.context;
    const opened: Replica[] = [];
    for (const mapping of this.#peers.filter((each) => !this.#replicas.has(each))) {
      const replica = await Replica.open(this.targets, { mapping, table: source.table, events });
      if (replica) opened.push(replica);
    }
    for (const replica of opened) this.#replicas.set(replica.mapping, replica);
    for (const replica of opened) {
      const sharing = this.#sharing(replica);
      const peers = sharing.flatMap((each) => (keyNamesOf(each) === keyNamesOf(replica) ? each.mapping : []));
      const reasons = sharing.map((each) => whyRowsMayBelong(each, peers, this.mappings));
      replica.report.extraUnknown = reasons.find(Boolean);
      if (!replica.report.extraUnknown && !this.#extraRows.has(tagOf(replica))) {
        const extraRows = new ExtraRows(replica, this.#stop.signal);
        this.#extraRows.set(tagOf(replica), extraRows);
        // A row that was added after the source had been read past it would look extra. An export gains none.
        if (!source.asOf || this.context.repairs) await extraRows.listed;
      }
    }
    return [...this.#replicas.values()];
  }

  /** Maps source rows, and crosses their keys off. A row that does not fit still keeps its key from being extra. */
  async #claim(replica: Replica, events: readonly WAEvent[]): ReturnType<Replica['expect']> {
    const { expected, unfit } = await replica.expect(events);
    const keyed = [...expected, ...unfit.flatMap(({ removal }) => removal ?? [])];
    await this.#extraRows.get(tagOf(replica))?.claim(replica, keyed);
    return { expected, unfit };
  }

  /** A target's key cannot always be turned back into the source's, so the second look is a whole read. */
  async #settleExtraRows(readAt: number): Promise<void> {
    const { source } = this.context;
    const left = () => [...this.#extraRows.values()].filter((extraRows) => extraRows.areLeft);
    if (left().length > 0) await waitSince(readAt, this.context);
    for (const extraRows of left()) {
      if (await extraRows.noteLedger()) continue;
      this.#extraRows.delete(tagOf(extraRows.replica));
      for (const { report } of this.#sharing(extraRows.replica)) {
        report.extraUnknown = 'another source table has written rows to the target';
      }
    }
    const time = source.asOf ?? Temporal.fromEpoch('timestamp', Date.now(), 'milliseconds');
    const claimants = left().flatMap(({ replica }) => this.#sharing(replica));
    for await (const events of claimants.length > 0 && !source.asOf ? source.read() : []) {
      for (const replica of claimants) await this.#claim(replica, events);
    }
    for (const extraRows of left()) await extraRows.report(time, this.context);
  }

  #sharing(replica: Replica): Replica[] {
    return [...this.#replicas.values()].filter((each) => tagOf(each) === tagOf(replica));
  }
}

const tagOf = ({ binding }: Replica) => binding.target.tag;
const keyNamesOf = ({ binding }: Replica) => JSON.stringify(binding.key.map((at) => binding.nameOf(at)));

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
