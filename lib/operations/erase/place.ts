import { type Diagnosis, messageOf, TailraceError, within } from '../../event/errors.js';
import type { Trace } from './trace.js';

/** A database, a lake or a quarantine. Each step may be repeated, and may stop at any point. */
export interface Place {
  readonly name: string;
  /** Counts what there is to erase, and tells each subject of its latest change. It changes nothing. */
  survey(findings: Findings): Promise<void>;
  /** Stores the erasures, so that writers leave out what they cover. */
  record(): Promise<void>;
  remove(findings: Findings): Promise<void>;
}

export interface Found {
  readonly kind: 'replica' | 'log' | 'lake' | 'quarantine' | 'failures';
  readonly name: string;
  rows: number;
}

export class Findings {
  readonly found: Found[] = [];
  /** Each leaves something that should have been erased. */
  readonly problems = new Set<string>();
  readonly notes = new Set<string>();

  /** Gives the total so far. */
  add(kind: Found['kind'], name: string, rows: number): number {
    const known = this.found.find((each) => each.kind === kind && each.name === name);
    if (known) known.rows += rows;
    else this.found.push({ kind, name, rows });
    return known?.rows ?? rows;
  }

  fail(place: string, problem: Diagnosis): void {
    this.problems.add(messageOf(within(place, problem)));
  }

  /** One target's failure must not keep the others from being erased. False if there was one. */
  async noting(place: string, work: () => Promise<void>): Promise<boolean> {
    try {
      await work();
      return true;
    } catch (error) {
      if (!(error instanceof TailraceError)) throw error;
      this.fail(place, error);
      return false;
    }
  }

  /** Rows that have a key's values were left, since another source row wrote them. */
  leftToOthers(place: string): void {
    this.notes.add(
      `${place}: rows with these values were written under another source key, and stay. If they should go, give the whole key, and name the table as its feed does.`,
    );
  }

  /** Where only a digest of the whole key can find a row, finding none may mean that less than that was given. */
  foundNone(place: string, traces: readonly Trace[]): void {
    for (const { subject, mayBePart } of traces.filter(({ cells }) => !cells.size)) {
      if (mayBePart) this.cannotTell(place, subject.names);
      else
        this.notes.add(
          `${place}: it can be searched only by the source's whole key, and has no row under this one.`,
        );
    }
  }

  cannotTell(place: string, names: readonly string[]): void {
    this.fail(place, {
      problem: `it does not keep enough of (${names.join(', ')}) to tell which rows to erase`,
      remedy:
        "give each row's whole key and the table's schema, or erase by source columns that it does keep",
    });
  }
}
