import { isDeepStrictEqual } from 'node:util';
import { type Diagnosis, unlessBad } from '../../event/errors.js';
import { qualifiedName, type SourceTable } from '../../event/wa-event.js';
import { columnRulesOf, rootOf } from '../../mapping/column-rules.js';
import { maskerOf } from '../../mapping/mask/masker.js';
import { missesOf } from '../../mapping/mask/misses.js';
import { fold } from '../../mapping/names.js';
import { hidesColumns, mappingsFor, type Route, SINK_NAMES, takesTable } from '../../mapping/route.js';
import { selectorOf } from '../../mapping/select.js';
import type { Mapping } from '../../mapping/settings.js';
import { type Findings, subjectOf } from './finding.js';

/** What the mappings do to one another, over the tables that they are known to take. */
export function checkMappings(findings: Findings, mappings: Mapping[], tables: readonly SourceTable[]): void {
  const warn = (mapping: Mapping, problem: string, remedy: string) =>
    findings.add('warning', subjectOf(mapping), problem, remedy);
  for (const mapping of mappings.filter(({ paused }) => paused))
    warn(mapping, 'it is paused, so its records go to quarantine', 'remove paused, then redrive');
  for (const table of tables) {
    const name = qualifiedName(table);
    const takers = [...new Set(SINK_NAMES.flatMap((sink) => mappingsFor(table, mappings, sink)))];
    for (const sink of SINK_NAMES.filter((each) => !takers.some((mapping) => mapping[each]))) {
      const broader = mappings.find((mapping) => mapping[sink] && takesTable(mapping, table));
      const hider = takers.find(hidesColumns);
      if (!broader || !hider) continue;
      const problem = `it hides columns of "${name}", so "${broader.name}" does not take that table to ${sink}`;
      const remedy = `add ${sink} to "${hider.name}", or add the table to the excludeSources of "${broader.name}"`;
      warn(hider, problem, remedy);
    }
    for (const mapping of takers)
      findings.addAll('warning', subjectOf(mapping), [...inheritanceProblems(mapping)]);
    for (const masking of takers.filter(({ mask }) => mask)) {
      for (const other of takers) {
        if (!isDeepStrictEqual(other.keyTemplates, masking.keyTemplates)) continue;
        const shown = maskerOf(masking).stated.filter(
          ({ path, mask, from }) => !from && mask.method !== 'none' && shows(other, path),
        );
        if (!shown.length) continue;
        const problem = `it writes ${shown.map(({ path }) => `"${path}"`).join(', ')} of "${name}" readable, which "${masking.name}" masks`;
        warn(other, problem, 'mask it here too, or say that this is meant with the mask none');
      }
    }
  }
}

/** A name that is nothing like its column's passes for an attribute that a record lacks. A sample can tell. */
export function unseenMasks({ mapping, table, events }: Route): Diagnosis[] {
  const taken = events.flatMap((event) => unlessBad(() => selectorOf(mapping).select(event))?.event ?? []);
  const rows = taken.filter(({ op }) => op !== 'delete' && op !== 'truncate');
  const unseen = maskerOf(mapping).stated.filter(
    (rule) =>
      !rule.mask.optional &&
      rule.mask.method !== 'none' &&
      rows.length > 0 &&
      rows.every((event) => missesOf(rule, event, mapping.sourceColumns).length > 0),
  );
  return unseen.map(({ path }) => ({
    problem: `mask.${path}: no sampled record of "${qualifiedName(table)}" has this column`,
    remedy: 'mend the name, or set optional: true on the mask',
  }));
}

function* inheritanceProblems(mapping: Mapping): Iterable<Diagnosis> {
  const { declared } = columnRulesOf(mapping);
  for (const { name, reads } of declared) {
    const rule = reads.map((path) => maskerOf(mapping).covering(path)).find((each) => each?.from);
    if (rule?.mask.method !== 'drop') continue;
    yield {
      problem: `column "${name}" reads "${rule.path}", which "${rule.from}" leaves out`,
      remedy: `to have its value, set mask: { ${rule.path}: none }`,
    };
  }
  for (const { path, mask, from, hashKeySecret } of mapping.inherited ?? []) {
    if (mask.method !== 'hmac' || hashKeySecret === mapping.hashKeySecret) continue;
    yield {
      problem: `its tokens for "${path}" differ from those of "${from}", which has another hashKeySecret`,
      remedy: 'if they are to be joined, give both the same one',
    };
  }
}

function shows(mapping: Mapping, path: string): boolean {
  const { passesUnnamed, isRead, isExcluded } = columnRulesOf(mapping);
  const isConsidered =
    maskerOf(mapping).covering(path) ||
    Object.keys(mapping.mask ?? {}).some((each) => fold(each) === fold(path));
  return !isConsidered && (isRead(rootOf(path)) || (passesUnnamed && !isExcluded(rootOf(path))));
}
