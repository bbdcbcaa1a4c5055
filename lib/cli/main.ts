#!/usr/bin/env node
import { CommanderError } from 'commander';
import { tailraceProgram } from './program.js';
import { warn } from './support/output.js';

// A reader such as `head` may stop listening, which is no error.
process.stdout.on('error', (error: NodeJS.ErrnoException) =>
  process.exit(error.code === 'EPIPE' ? process.exitCode : 1),
);

try {
  await tailraceProgram().parseAsync();
} catch (error) {
  if (error instanceof CommanderError) process.exitCode = error.exitCode === 0 ? 0 : 2;
  else {
    warn(`error: ${error instanceof Error ? error.message || error.name : error}`);
    process.exitCode = 1;
  }
}
