import { SetupError } from '../event/errors.js';
import type { Mapping } from './settings.js';

const MIN_KEY_BYTES = 16;
const keys = new Map<string, Promise<Uint8Array>>();

/** The key of the mapping's hmac masks. It is read once a process, since a new key changes every token. */
export async function loadHashKey({ hashKeySecret: secret }: Mapping): Promise<Uint8Array | undefined> {
  if (secret === undefined) return undefined;
  // The handlers are built without this variable.
  const standIn = process.env.TAILRACE_HASH_KEY;
  if (standIn) return longEnough(Buffer.from(standIn), 'TAILRACE_HASH_KEY');
  let key = keys.get(secret);
  if (!key) {
    key = readKey(secret);
    keys.set(secret, key);
    key.catch(() => keys.delete(secret));
  }
  return key;
}

async function readKey(secret: string): Promise<Uint8Array> {
  const { GetSecretValueCommand, SecretsManagerClient } = await import('@aws-sdk/client-secrets-manager');
  let key: Uint8Array;
  try {
    const found = await new SecretsManagerClient().send(new GetSecretValueCommand({ SecretId: secret }));
    key = found.SecretBinary ?? Buffer.from(found.SecretString ?? '');
  } catch (cause) {
    throw new SetupError(
      `cannot read hashKeySecret "${secret}" (${(cause as Error).name})`,
      'check that it exists and that secretsmanager:GetSecretValue is allowed, or to run offline set TAILRACE_HASH_KEY',
      { cause },
    );
  }
  return longEnough(key, `hashKeySecret "${secret}"`);
}

function longEnough(key: Uint8Array, holder: string): Uint8Array {
  if (key.length >= MIN_KEY_BYTES) return key;
  throw new SetupError(
    `${holder} is short enough to guess`,
    `store at least ${MIN_KEY_BYTES} random bytes in it`,
  );
}
