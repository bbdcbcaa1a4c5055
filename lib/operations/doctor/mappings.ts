import { isDeepStrictEqual } from 'node:util';
import { qualifiedName, type SourceTable } from '../../event/wa-event.js';
import { columnRulesOf, rootOf } from '../../mapping/column-rules.js';
import { maskerOf } from '../../mapping/mask/masker.js';
import { fold } from '../../mapping/names.js';
import { mappingsFor, SINK_NAMES, takesTable } from '../../mapping/route.js';
import type { Mapping } from '../../mapping/settings.js';
import type { Finding } from './finding.js';
import { findingsOf, subjectOf } from './finding.js';

/** The table that a mapping's `source` names, for when no sample shows it. */
export function namedTable({ source }: Pick<Mapping, 'source'>): SourceTable {
  const dot = source.lastIndexOf('.');
  const format = { name: 'unknown', absent: 'null', conventions: {} } as const;
  return { format, schema: dot < 0 ? undefined : source.slice(0, dot), name: source.slice(dot + 1) };
}

/** What the mappings do to one another, over the tables that they are known to take. */
export function checkMappings(mappings: readonly Mapping[], tables: readonly SourceTable[]): Finding[] {
  const findings = mappings.flatMap((mapping) => {
    const problem = 'it is paused, so its records go to quarantine';
    return findingsOf(
      'warning',
      subjectOf(mapping),
      mapping.paused && { problem, remedy: 'remove paused, then redrive' },
    );
  });
  const warn = (mapping: Mapping, problem: string, remedy: string) =>
    findings.push(...findingsOf('warning', subjectOf(mapping), { problem, remedy }));
  for (const table of tables) {
    const name = qualifiedName(table);
    const takers = [...new Set(SINK_NAMES.flatMap((sink) => mappingsFor(table, mappings, sink)))];
    for (const sink of SINK_NAMES.filter((each) => !takers.some((mapping) => mapping[each]))) {
      const broader = mappings.find((mapping) => mapping[sink] && takesTable(mapping, table));
      const hider = takers.find(({ mask, exclude }) => mask || exclude.length);
      if (!broader || !hider) continue;
      const problem = `it hides columns of "${name}", so "${broader.name}" does not take that table to ${sink}`;
      warn(
        hider,
        problem,
        `add ${sink} to "${hider.name}", or add the table to the excludeSources of "${broader.name}"`,
      );
    }
    for (const masking of takers.filter(({ mask }) => mask)) {
      for (const other of takers.filter((each) =>
        isDeepStrictEqual(each.keyTemplates, masking.keyTemplates),
      )) {
        const shown = maskerOf(masking).written.filter(
          ({ path, mask }) => mask.method !== 'none' && shows(other, path),
        );
        if (!shown.length) continue;
        const problem = `it writes ${shown.map(({ path }) => `"${path}"`).join(', ')} of "${name}" readable, which "${masking.name}" masks`;
        warn(other, problem, 'mask it here too, or say that this is meant with the mask none');
      }
    }
  }
  return findings;
}

function shows(mapping: Mapping, path: string): boolean {
  const { passesUnnamed, isRead, isExcluded } = columnRulesOf(mapping);
  const isConsidered =
    maskerOf(mapping).covering(path) ||
    Object.keys(mapping.mask ?? {}).some((each) => fold(each) === fold(path));
  return !isConsidered && (isRead(rootOf(path)) || (passesUnnamed && !isExcluded(rootOf(path))));
}
