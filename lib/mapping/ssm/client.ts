import { paginateGetParametersByPath, SSMClient } from '@aws-sdk/client-ssm';
import { SetupError } from '../../event/errors.js';
import { parameterPath } from './parameter.js';

export interface SsmParameter {
  readonly name: string;
  readonly text: string;
}

// Without these, a connection that hangs would use up the invocation instead of counting as an outage.
const TIMEOUTS = { connectionTimeout: 2000, requestTimeout: 5000, throwOnRequestTimeout: true };

export function ssmClient(): SSMClient {
  return new SSMClient({ requestHandler: TIMEOUTS });
}

/** The parameters directly under `path`, in name order. */
export async function readParameters(path: string, client = ssmClient()): Promise<SsmParameter[]> {
  const request = { Path: parameterPath(path), WithDecryption: true };
  const parameters: SsmParameter[] = [];
  try {
    for await (const page of paginateGetParametersByPath({ client }, request)) {
      for (const { Name = '', Value = '' } of page.Parameters ?? [])
        parameters.push({ name: Name, text: Value });
    }
  } catch (cause) {
    throw new SetupError(
      `cannot read the mappings under ssm:${path} (${cause})`,
      'check the region, the credentials and ssm:GetParametersByPath',
      { cause },
    );
  }
  return parameters.sort((a, b) => (a.name < b.name ? -1 : 1));
}
