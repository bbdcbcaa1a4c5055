import type { GetSecretValueRequest } from '@aws-sdk/client-secrets-manager';
import { AwsError } from './aws-error.js';
import { jsonService, type Service } from './service.js';

/** Secrets Manager's `GetSecretValue`, over secrets keyed by the id that callers will ask for. */
export function secretsManager(secrets: ReadonlyMap<string, string | Uint8Array>): Service {
  return jsonService({
    GetSecretValue({ SecretId: Name = '' }: GetSecretValueRequest) {
      const value = secrets.get(Name);
      if (value === undefined) {
        throw new AwsError('ResourceNotFoundException', "Secrets Manager can't find the specified secret.");
      }
      return typeof value === 'string'
        ? { Name, SecretString: value }
        : { Name, SecretBinary: Buffer.from(value).toString('base64') };
    },
  });
}
