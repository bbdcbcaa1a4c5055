#!/usr/bin/env node
import { setFlagsFromString } from 'node:v8';
import { CommanderError } from 'commander';
import { tailraceProgram } from './program.js';
import { warn } from './support/output.js';

// By default V8 spends over a second optimising the parts of the embedded PostgreSQL that only start it.
// With this, a function is optimised only once a long run has kept it busy.
setFlagsFromString('--wasm-tiering-budget=1000000000');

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
