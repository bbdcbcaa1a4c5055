import { LOCAL } from '../operations/locations.js';
import { mergeAfterwards } from './merge.js';
import { TailraceCommand } from './support/command.js';
import { type LocationOptions, locationsOf, mappingsOf } from './support/locations.js';
import { count, observed, report, summaryLines, warn } from './support/output.js';

const MAX_REASONS_SHOWN = 10;

export function runCommand(): TailraceCommand {
  return new TailraceCommand('run')
    .description('Applies event files, or follows a live stream until Ctrl-C.')
    .argument(
      '<input...>',
      'files of Lambda events or of one message a line, - for standard input, dynamodb://Table or kinesis://Stream',
    )
    .takes('mappings', 'db', 'lake', 'quarantine', 'stack', 'json')
    .addHelpText('after', '\nLocations that are not given are kept under .tailrace/ in this folder.')
    .examples('run --mappings orders.yaml --db postgres://localhost/shop events.json')
    .action(runInputs);
}

async function runInputs(
  inputs: string[],
  options: LocationOptions,
  command: TailraceCommand,
): Promise<void> {
  const locations = { ...(options.stack ? {} : LOCAL), ...(await locationsOf(options)) };
  if (inputs.length > 1 && inputs.some((input) => /^(?:dynamodb|kinesis):\/\//.test(input))) {
    command.misuse('a live stream must be the only input');
  }
  const mappings = await mappingsOf(command, locations);
  const { withRunner } = await import('../operations/destinations.js');
  const { run } = await import('../operations/run/run.js');
  const { summaries, reasons, kept, unmapped } = await observed('records', (observer) =>
    withRunner(locations, mappings, observer.onNotice, (runner) => run(inputs, runner, observer)),
  );
  const merged = await mergeAfterwards(locations, mappings, options);
  const shown = reasons
    .slice(0, MAX_REASONS_SHOWN)
    .map(({ reason, records }) => `  ${count(records)} × ${reason}`);
  report(
    options,
    summaries,
    [...summaryLines(summaries, 'records', kept), ...shown, ...unmapped, ...merged].join('\n'),
  );
  if (options.json) for (const note of unmapped) warn(note);
}
