import { PutParameterCommand, paginateDescribeParameters, type SSMClient } from '@aws-sdk/client-ssm';
import { SetupError } from '../../event/errors.js';
import type { Mapping } from '../settings.js';
import { readParameters, ssmClient } from './client.js';
import {
  parameterName,
  parameterPath,
  parameterTier,
  parameterValue,
  STACK_OWNED_DESCRIPTION,
} from './parameter.js';
import { type Comparison, compareMappings, readStored } from './stored.js';

/** What `DescribeParameters` adds to a parameter's value. */
interface ParameterFacts {
  readonly isStackOwned: boolean;
  readonly isAdvanced: boolean;
  readonly isSecure: boolean;
  readonly keyId?: string;
}

async function describeParameters(path: string, client: SSMClient): Promise<Map<string, ParameterFacts>> {
  const filter = { Key: 'Path', Option: 'OneLevel', Values: [parameterPath(path)] };
  const facts = new Map<string, ParameterFacts>();
  for await (const page of paginateDescribeParameters(
    { client, pageSize: 50 },
    { ParameterFilters: [filter] },
  )) {
    for (const { Name = '', Description, Tier, Type, KeyId } of page.Parameters ?? []) {
      facts.set(Name, {
        isStackOwned: Description === STACK_OWNED_DESCRIPTION,
        isAdvanced: Tier === 'Advanced',
        isSecure: Type === 'SecureString',
        keyId: KeyId,
      });
    }
  }
  return facts;
}

/**
 * Writes the mappings that differ from their parameters, and deletes nothing. Everything is checked
 * before the first write.
 */
export async function pushMappings(mappings: readonly Mapping[], path: string): Promise<Comparison[]> {
  const client = ssmClient();
  const writes = new Map(
    mappings.map((mapping) => [
      mapping.name,
      { Name: parameterName(path, mapping), Value: parameterValue(mapping) },
    ]),
  );
  const stored = readStored(await readParameters(path, client));
  const comparisons = compareMappings(mappings, stored);
  const facts = await describeParameters(path, client);
  const due = comparisons.flatMap(({ name, state }) => (state === 'same' ? [] : (writes.get(name) ?? [])));
  const problems = [
    ...due
      .filter(({ Name }) => facts.get(Name)?.isStackOwned)
      .map(
        ({ Name }) =>
          `a stack owns the parameter ${Name}; change the construct's mappings and deploy, or rename this mapping`,
      ),
    ...stored
      .filter(({ name, parameter }) => writes.has(name) && writes.get(name)?.Name !== parameter)
      .map(
        ({ name, parameter }) =>
          `the parameter ${parameter} already holds a mapping named "${name}"; delete it, or rename one`,
      ),
  ];
  if (problems.length > 0) throw new SetupError(`${problems.join('\n')}\nNothing was pushed.`);
  for (const write of due) {
    const known = facts.get(write.Name);
    // An advanced parameter cannot go back to the standard tier.
    const Tier = known?.isAdvanced ? 'Advanced' : parameterTier(write.Value);
    const Type = known?.isSecure ? 'SecureString' : 'String';
    await client.send(
      new PutParameterCommand({ ...write, Type, KeyId: known?.keyId, Tier, Overwrite: known !== undefined }),
    );
  }
  return comparisons;
}
