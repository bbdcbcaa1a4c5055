import { InvalidArgumentError, Option } from 'commander';

export const mappingsOption = () => new Option('--mappings <location>', 'a file, a folder or ssm:/path');

export const dbOption = () =>
  new Option(
    '--db <database>',
    'a postgres:// or mysql:// URL, stack:NAME, CLUSTER_ARN,SECRET_ARN,DATABASE[,mysql], or a folder for the embedded PostgreSQL',
  );

export const lakeOption = () => new Option('--lake <location>', 'a folder or s3://bucket/prefix');

export const quarantineOption = () =>
  new Option('--quarantine <location>', 'where bad records are kept: a folder or s3://bucket/prefix');

export const stackOption = () =>
  new Option('--stack <name>', 'a deployed stack, which supplies the locations that are not given');

export const jsonOption = () => new Option('--json', 'print the result as JSON');

export function positiveInteger(text: string): number {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError('Give a whole number above zero.');
  return Number(text);
}
