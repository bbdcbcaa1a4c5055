import { PutParameterCommand, paginateDescribeParameters, type SSMClient } from '@aws-sdk/client-ssm';
import { type Diagnosis, SetupError } from '../../event/errors.js';
import type { Mapping } from '../settings.js';
import { ssmClient } from './client.js';
import {
  PARAMETER_TIER,
  parameterName,
  parameterPath,
  parameterValue,
  STACK_OWNED_DESCRIPTION,
} from './parameter.js';
import { type Comparison, compareMappings, readStored } from './stored.js';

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

/**
 * Writes the mappings that differ from their parameters, and deletes nothing. Everything is checked
 * before the first write. Says what became of each mapping.
 */
export async function pushMappings(mappings: Mapping[], path: string) {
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
  const problems: Diagnosis[] = [];
  for (const { Name } of due) {
    if (described.get(Name)?.Description !== STACK_OWNED_DESCRIPTION) continue;
    const remedy = "change the construct's mappings and deploy, or rename this mapping";
    problems.push({ problem: `a stack owns the parameter ${Name}`, remedy });
  }
  for (const { name, parameter } of stored) {
    if (!writes.has(name) || writes.get(name)?.Name === parameter) continue;
    const problem = `the parameter ${parameter} already holds a mapping named "${name}"`;
    problems.push({ problem, remedy: 'delete it, or rename one' });
  }
  if (problems.length > 0) throw SetupError.of([...problems, { problem: 'Nothing was pushed.' }]);
  for (const write of due) {
    const known = described.get(write.Name);
    const Type = known?.Type === 'SecureString' ? 'SecureString' : 'String';
    const Overwrite = known !== undefined;
    await client.send(
      new PutParameterCommand({ ...write, Type, KeyId: known?.KeyId, Tier: PARAMETER_TIER, Overwrite }),
    );
  }
  return comparisons.map(({ name, state }) => ({
    name,
    result: RESULTS[writes.has(name) ? state : 'only in SSM'],
  }));
}
