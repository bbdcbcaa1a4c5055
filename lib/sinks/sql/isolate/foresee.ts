import { groupBy } from '../../../event/collections.js';
import type { Cells } from '../../state/change.js';
import type { Session } from '../database.js';
import { DatabaseFailure } from '../database.js';
import type { Candidate, Finding } from '../dialect.js';
import { dialectOf } from '../dialects.js';
import { findLogged } from '../read/rows.js';
import type { KeyChange } from '../write/edit.js';
import { rowKeyOf } from '../write/edit.js';
import type { Reduced } from '../write/reduced.js';
import type { Need, PendingRow } from './needs.js';
import { pendingRows, storedKeyOf, writtenRows } from './needs.js';
import type { Dependencies } from './units.js';

/** A change, and the failure that it would meet. */
export type Foreseen = Map<KeyChange, DatabaseFailure>;

const FAILURES = {
  bad: new DatabaseFailure({ sqlState: '23514' }),
  incomplete: new DatabaseFailure({ sqlState: '23502' }),
  orphan: new DatabaseFailure({ sqlState: '23503' }),
  duplicate: new DatabaseFailure({ sqlState: '23505' }),
};

/** One version of a pending row: its last, or the one that a single change gives. */
interface Version {
  readonly row: PendingRow;
  readonly change?: KeyChange;
  readonly findings: Finding[];
}

/**
 * The changes that a table's constraints would refuse, for an engine that cannot try many in one call.
 * The database judges each row against the table as it stands, and this allows for the rest of the batch.
 */
export async function foresee(
  transaction: Session,
  changes: readonly KeyChange[],
  reductions: readonly Reduced[],
  { needs, rankOf }: Dependencies,
): Promise<Foreseen> {
  const versions = await judgeVersions(transaction, changes, reductions);
  const last = versions.filter(({ change }) => !change).sort((a, b) => rankOf(a.row.id) - rankOf(b.row.id));
  const faults = new Map<string, DatabaseFailure>();
  const trusted: Need[] = [];
  for (const { row, findings } of last) {
    const fault = faultIn(findings, (kind, constraint) => {
      const met = needs
        .get(row.id)
        ?.filter((need) => need.kind === kind && (kind === 'child' || need.constraint === constraint));
      for (const need of met ?? []) trusted.push(need);
      return Boolean(met?.length);
    });
    if (fault) faults.set(row.id, fault);
  }
  const dependents = groupBy(trusted, ({ on }) => on);
  function spreadFaults(): void {
    for (const id of faults.keys())
      for (const { row, kind } of dependents.get(id) ?? [])
        if (!faults.has(row)) faults.set(row, kind === 'holder' ? FAILURES.duplicate : FAILURES.orphan);
  }

  spreadFaults();
  // Of the rows that want one value, the first gets it.
  const takers = new Map<string, string>();
  const isTaken = ({ row, findings }: Version) => {
    const values = findings.flatMap(({ values }) => values);
    return (
      new Set(values).size < values.length || values.some((value) => (takers.get(value) ?? row.id) !== row.id)
    );
  };
  for (const version of last) {
    const { row, findings } = version;
    if (faults.has(row.id)) continue;
    if (isTaken(version)) faults.set(row.id, FAILURES.duplicate);
    else for (const value of findings.flatMap(({ values }) => values)) takers.set(value, row.id);
  }
  spreadFaults();

  // A row's last version may be at fault through any of its changes.
  const foreseen: Foreseen = new Map();
  for (const [row, own] of groupBy(versions, (version) => version.row)) {
    const fault = faults.get(row.id);
    if (!fault) continue;
    const culprits = own.flatMap((version) => {
      const found = faultIn(version.findings) ?? (isTaken(version) && FAILURES.duplicate);
      return version.change && found ? [[version.change, found] as const] : [];
    });
    for (const [change, found] of culprits.length
      ? culprits
      : [[row.outcome.change as KeyChange, fault] as const])
      foreseen.set(change, found);
  }
  return foreseen;
}

/** `isMet` says whether another row of the batch would clear the way. */
function faultIn(findings: readonly Finding[], isMet = (_kind: Need['kind'], _constraint?: number) => false) {
  const some = (test: (finding: Finding) => boolean | undefined) => findings.some(test);
  if (some(({ isIncomplete }) => isIncomplete)) return FAILURES.incomplete;
  if (some(({ failsCheck }) => failsCheck)) return FAILURES.bad;
  if (some(({ held }) => held.some((index) => !isMet('holder', index)))) return FAILURES.duplicate;
  const isOrphan = some(({ orphaned }) => orphaned.some((key) => !isMet('parent', key)));
  return isOrphan || some(({ hasChildren }) => hasChildren && !isMet('child')) ? FAILURES.orphan : undefined;
}

async function judgeVersions(
  transaction: Session,
  changes: readonly KeyChange[],
  reductions: readonly Reduced[],
) {
  const changesOf = groupBy(changes, rowKeyOf);
  const all: Version[] = [];
  for (const [layout, rows] of groupBy(pendingRows(reductions), (row) => row.layout)) {
    const { target, mode, updatesKeys } = layout;
    // A row that is logged already would be taken for its own duplicate.
    const logged = await findLogged(
      transaction,
      target.tag,
      mode === 'log' && target.uniques.length ? rows.map(({ outcome }) => outcome.key) : [],
    );
    const candidates: (Candidate & { version: Version })[] = [];
    const add = (row: PendingRow, written: readonly (Cells | undefined)[], change?: KeyChange) => {
      const version: Version = { row, change, findings: [] };
      all.push(version);
      for (const cells of written) candidates.push({ version, cells, storedAs: storedKeyOf(row.outcome) });
    };
    for (const row of rows.filter(({ outcome }) => !logged.has(outcome.key))) {
      const { outcome } = row;
      const isDeleted = outcome.action === 'delete' && !(updatesKeys && outcome.change?.vacates);
      add(row, isDeleted ? [undefined] : writtenRows(outcome));
      const own = changesOf.get(row.id) ?? [];
      for (const change of own.length > 1 && outcome.action === 'put' ? own : [])
        if (change.edit.kind !== 'delete') add(row, change.edit.rows ?? [change.edit.cells], change);
    }
    const findings = (await dialectOf(transaction).judge?.(transaction, layout, candidates)) ?? [];
    for (const [place, finding] of findings.entries())
      if (finding) candidates[place]?.version.findings.push(finding);
  }
  return all;
}
