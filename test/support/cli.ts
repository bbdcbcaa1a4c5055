import { vi } from 'vitest';
import { lambdaEvent } from '../../lib/testing/events.js';
import { scratchFile } from './files.js';

/** Runs a command in this process. `json` is its output parsed, under `--json`. */
export async function invoke(command, ...words: string[]) {
  const lines: string[] = [];
  const log = vi.spyOn(console, 'log').mockImplementation((line) => void lines.push(line));
  const warnings: string[] = [];
  const warn = vi.spyOn(console, 'error').mockImplementation((line) => void warnings.push(line));
  try {
    await command().exitOverride().parseAsync(words, { from: 'user' });
    const text = lines.join('\n');
    return {
      text,
      warnings,
      json: words.includes('--json') ? JSON.parse(text) : undefined,
      code: process.exitCode ?? 0,
    };
  } finally {
    process.exitCode = undefined;
    log.mockRestore();
    warn.mockRestore();
  }
}

export const eventsFile = (...records) =>
  scratchFile('events.json', JSON.stringify(lambdaEvent(records.flat())));

export const mappingsFile = (...mappings) => scratchFile('mappings.json', JSON.stringify(mappings));
