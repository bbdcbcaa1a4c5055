import { z } from 'zod';
import { SetupError } from '../lib/event/errors.js';
import { suggest } from '../lib/mapping/names.js';

const arn = (service: string, resource: string) =>
  String.raw`arn:[\w-]+:${service}:[\w-]+:\d{12}:${resource}`;
const name = String.raw`[\w.-]+`;

function text(pattern: string, expected: string) {
  const error = `give ${expected}`;
  return z.string({ error }).regex(new RegExp(`^(?:${pattern})$`), { error });
}

function list(item: z.ZodString) {
  return z
    .array(item, { error: 'give a list' })
    .refine((items) => new Set(items).size === items.length, { error: 'an entry is repeated; remove it' })
    .optional();
}

function group<Shape extends z.ZodRawShape>(shape: Shape) {
  const keys = Object.keys(shape);
  const known = `use ${keys.join(', ')}`;
  return z.strictObject(shape, {
    error: (issue) =>
      issue.code === 'unrecognized_keys'
        ? issue.keys.map((key) => `"${key}" is unknown; ${suggest(key, keys, known)}`).join('; ')
        : `give an object; ${known}`,
  });
}

const bucket = text('(?:arn:[\\w-]+:s3:::)?[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]', "a bucket's name or ARN");
const secretArn = text(
  arn('secretsmanager', String.raw`secret:.+-\w{6}`),
  "a secret's whole ARN, with its six-character suffix",
);

const settings = group({
  dynamoTables: list(
    text(
      `${name}|${arn('dynamodb', `table/${name}(?:/stream/.+)?`)}`,
      "a table's name, its ARN or its stream's ARN",
    ),
  ),
  kinesisStreams: list(text(`${name}|${arn('kinesis', `stream/${name}`)}`, "a stream's name or ARN")),
  kinesisRetentionHours: z.int().min(24).max(8760).optional(),
  cluster: group({
    arn: text(
      arn('rds', 'cluster:.+'),
      "the cluster's ARN, such as arn:aws:rds:us-east-1:111122223333:cluster:orders",
    ),
    secretArn,
    database: text('.{1,64}', "the database's name"),
    engine: z.enum(['postgres', 'mysql'], { error: 'give postgres or mysql' }),
  }).optional(),
  lakeBucket: bucket.optional(),
  glue: z.boolean({ error: 'give true or false' }).optional(),
  lagAlarmMinutes: z.int({ error: 'give a whole number of minutes, 1 or more' }).min(1).optional(),
  mappingsPath: text('/.+', 'a path such as /tailrace/mappings').optional(),
  mappings: text('.+', 'a file or a folder of mappings').optional(),
  hashKeySecrets: list(secretArn),
  exportBuckets: list(bucket),
  stackName: text('[A-Za-z][A-Za-z0-9-]*', 'letters, digits and hyphens').optional(),
});

export type Context = z.output<typeof settings>;

/** Reads the context key `tailrace`: an object in cdk.json, or JSON text from `-c`. */
export function readContext(given: unknown = {}): Context {
  const { data, error } = settings.safeParse(typeof given === 'string' ? parseJson(given) : given);
  if (data) return data;
  throw new SetupError(
    error.issues
      .map(({ path, message }) => `${z.core.toDotPath(['tailrace', ...path])}: ${message}`)
      .join('\n'),
  );
}

function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch (cause) {
    throw new SetupError('tailrace: is not JSON', `quote it, as in -c tailrace='{"lakeBucket":"lake"}'`, {
      cause,
    });
  }
}
