import { Command, InvalidArgumentError, Option } from 'commander';

export const SAMPLE_INPUTS =
  'event files, - for standard input, dynamodb://Table, kinesis://Stream, DATABASE#TABLE or DATABASE#SCHEMA.*';

const SHARED_OPTIONS = {
  mappings: () => new Option('--mappings <location>', 'a file, a folder or ssm:/path'),
  db: () =>
    new Option(
      '--db <database>',
      'a postgres:// or mysql:// URL, stack:NAME, CLUSTER_ARN,SECRET_ARN,DATABASE[,mysql], or a folder for the embedded PostgreSQL',
    ),
  lake: () => new Option('--lake <location>', 'a folder or s3://bucket/prefix'),
  quarantine: () =>
    new Option('--quarantine <location>', 'where bad records are kept: a folder or s3://bucket/prefix'),
  stack: () =>
    new Option('--stack <name>', 'a deployed stack, which supplies the locations that are not given'),
  limit: () =>
    new Option(
      '--limit <count>',
      'the most records to read (default: 100,000 from files, 10,000 from a stream, 1,000 from each table)',
    ).argParser(positiveInteger),
  only: () =>
    new Option('--only <mapping>', 'just this mapping; repeat it, or use commas, for several').argParser(
      (names, earlier: string[] = []) => [...earlier, ...names.split(',')],
    ),
  json: () => new Option('--json', 'print the result as JSON'),
};

export class TailraceCommand extends Command {
  /** Adds options that mean the same to every command. */
  takes(...names: (keyof typeof SHARED_OPTIONS)[]): this {
    for (const name of names) this.addOption(SHARED_OPTIONS[name]());
    return this;
  }

  /** Ends the help with command lines, each given without the word `tailrace`. */
  examples(...lines: string[]): this {
    const heading = lines.length > 1 ? 'Examples' : 'Example';
    return this.addHelpText('after', [`\n${heading}:`, ...lines].join('\n  tailrace '));
  }

  /** Ends with the exit code for wrong usage. */
  misuse(message: string): never {
    return this.error(`error: ${message}`, { exitCode: 2 });
  }
}

export const engineOption = (description: string) =>
  new Option('--engine <name>', description).choices(['postgres', 'mysql']).default('postgres');

export function positiveInteger(text: string): number {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError('Give a whole number above zero.');
  return Number(text);
}
