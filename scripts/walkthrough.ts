import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { root } from './bundle.js';

/** A block of commands, and the block right after it that shows what they print, if there is one. */
const STEP = /^```sh\n(.*?)^```\n(?:\n```text\n(.*?)^```\n)?/gms;

/** On the page, `…` stands for part of a line, or for any number of lines where it is alone on one. */
function patternOf(shown: string): RegExp {
  const escaped = shown.replace(/[$()*+.?[\\\]^{|}]/g, '\\$&');
  return RegExp(`^${escaped.replace(/^…\n/gm, '(?:.*\\n)*').replaceAll('…', '.+')}$`);
}

/** Runs the commands of docs/walkthrough.md in a new folder, and holds their output to the page's. */
export function followWalkthrough(folder: string, source: string): void {
  const page = readFileSync(join(root, 'docs/walkthrough.md'), 'utf8');
  const steps = [...page.matchAll(STEP)];
  const outputs = steps.filter(([, , shown]) => shown !== undefined).length;
  assert.equal(page.match(/^```\w/gm)?.length, steps.length + outputs, 'a block would go unchecked');

  mkdirSync(folder);
  for (const [, commands = '', shown] of steps) {
    const printed = execFileSync('bash', ['-euo', 'pipefail', '-c', commands], {
      cwd: folder,
      env: { ...process.env, TAILRACE_PACKAGE: source },
      encoding: 'utf8',
      stdio: ['ignore', 'pipe', 'inherit'],
    });
    if (shown !== undefined)
      assert.match(printed, patternOf(shown), `${commands}printed:\n${printed}but the page shows:\n${shown}`);
  }
  console.log(`The walk-through's ${steps.length} steps print what its page shows`);
}
