import {
  DeleteParameterCommand,
  PutParameterCommand,
  paginateDescribeParameters,
  type SSMClient,
} from '@aws-sdk/client-ssm';
import { type Diagnosis, SetupError, throwAny } from '../../event/errors.js';
import { suggest } from '../names.js';
import type { Mapping } from '../settings.js';
import { ssmClient } from './client.js';
import {
  PARAMETER_TIER,
  parameterName,
  parameterPath,
  parameterValue,
  STACK_OWNED_DESCRIPTION,
} from './parameter.js';
import { type Comparison, compareMappings, readStored, type StoredMapping } from './stored.js';

/** What SSM knows of each parameter beside its value. */
async function describeParameters(path: string, client: SSMClient) {
  const ParameterFilters = [{ Key: 'Path', Option: 'OneLevel', Values: [parameterPath(path)] }];
  const described = [];
  for await (const page of paginateDescribeParameters({ client, pageSize: 50 }, { ParameterFilters }))
    described.push(...(page.Parameters ?? []));
  return new Map(described.map((each) => [each.Name, each]));
}

const RESULTS = {
  same: 'unchanged',
  changed: 'updated',
  'broken in SSM': 'updated',
  'only local': 'created',
  'only in SSM': 'only in SSM, and left there',
} satisfies Record<Comparison['state'], string>;

export interface PushOptions {
  /** Delete the stored mappings that are not among those pushed, unless a stack owns them. */
  readonly prune?: boolean;
  /** Gives any further reasons not to go on. */
  check?(stored: readonly StoredMapping[], removed: readonly StoredMapping[]): Promise<readonly Diagnosis[]>;
}

/**
 * Writes the mappings that differ from their parameters. Everything is checked before the first
 * write. Says what became of each mapping.
 */
export async function pushMappings(mappings: Mapping[], path: string, { prune, check }: PushOptions = {}) {
  const client = ssmClient();
  const writeOf = (mapping: Mapping) => ({
    Name: parameterName(path, mapping),
    Value: parameterValue(mapping),
  });
  const writes = new Map(mappings.map((mapping) => [mapping.name, writeOf(mapping)]));
  const stored = await readStored(path);
  const comparisons = compareMappings(mappings, stored);
  const described = await describeParameters(path, client);
  const due = comparisons.flatMap(({ name, state }) => (state === 'same' ? [] : (writes.get(name) ?? [])));
  const isStacks = (parameter: string) => described.get(parameter)?.Description === STACK_OWNED_DESCRIPTION;
  const removed = stored.filter(({ name, parameter }) => prune && !writes.has(name) && !isStacks(parameter));
  const problems = sharedParameters(removed, stored);
  for (const { Name } of due) {
    if (!isStacks(Name)) continue;
    const remedy = "change the construct's mappings and deploy, or rename this mapping";
    problems.push({ problem: `a stack owns the parameter ${Name}`, remedy });
  }
  for (const { name, parameter } of stored) {
    if (!writes.has(name) || writes.get(name)?.Name === parameter) continue;
    const problem = `the parameter ${parameter} already holds a mapping named "${name}"`;
    problems.push({ problem, remedy: 'delete it, or rename one' });
  }
  problems.push(...((await check?.(stored, removed)) ?? []));
  if (problems.length > 0) throw SetupError.of([...problems, { problem: 'Nothing was pushed.' }]);
  for (const write of due) {
    const known = described.get(write.Name);
    const Type = known?.Type === 'SecureString' ? 'SecureString' : 'String';
    const Overwrite = known !== undefined;
    await client.send(
      new PutParameterCommand({ ...write, Type, KeyId: known?.KeyId, Tier: PARAMETER_TIER, Overwrite }),
    );
  }
  // Last, since the records of a mapping that is missing even for a moment are left out for good.
  await deleteParameters(
    removed.filter(({ parameter }) => !due.some(({ Name }) => Name === parameter)),
    client,
  );
  return comparisons.map(({ name, state }) => ({
    name,
    result: removed.some((each) => each.name === name)
      ? 'deleted'
      : RESULTS[writes.has(name) ? state : 'only in SSM'],
  }));
}

/** Deletes all of these mappings or none. Gives those that went, and those that stay. */
export async function deleteMappings(names: readonly string[], path: string) {
  const client = ssmClient();
  const stored = await readStored(path);
  const described = await describeParameters(path, client);
  const known = stored.map(({ name }) => name);
  const removed = stored.filter(({ name }) => names.includes(name));
  throwAny([
    ...names
      .filter((name) => !known.includes(name))
      .map((name) => ({
        problem: `there is no mapping named "${name}" in ssm:${path}`,
        remedy: suggest(name, known, 'see tailrace mappings list'),
      })),
    ...removed
      .filter(({ parameter }) => described.get(parameter)?.Description === STACK_OWNED_DESCRIPTION)
      .map(({ parameter }) => ({
        problem: `a stack owns the parameter ${parameter}`,
        remedy: "take it out of the construct's mappings, and deploy",
      })),
    ...sharedParameters(removed, stored),
  ]);
  await deleteParameters(removed, client);
  return { removed, staying: stored.filter((each) => !removed.includes(each)) };
}

/** A parameter that was written by hand may hold a list. */
function sharedParameters(removed: readonly StoredMapping[], stored: readonly StoredMapping[]): Diagnosis[] {
  return stored
    .filter(
      (each) => !removed.includes(each) && removed.some(({ parameter }) => parameter === each.parameter),
    )
    .map(({ name, parameter }) => ({
      problem: `the parameter ${parameter} also holds the mapping "${name}"`,
      remedy: 'edit it by hand',
    }));
}

async function deleteParameters(removed: readonly StoredMapping[], client: SSMClient): Promise<void> {
  for (const Name of new Set(removed.map(({ parameter }) => parameter)))
    await client.send(new DeleteParameterCommand({ Name }));
}
