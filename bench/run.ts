// npm run bench [-- pattern]: runs the cases whose names match.
import { execFileSync } from 'node:child_process';
import { cpus } from 'node:os';
import { join } from 'node:path';
import { NODE_24, requireEngine } from '../test/support/engines.js';
import { cases } from './cases.js';
import { finish } from './contest.js';

const scripts = ['convert', 'backfill', 'compaction', 'iceberg', 'commands'].map((name) => [
  name,
  () =>
    execFileSync(process.execPath, [...process.execArgv, join(import.meta.dirname, `${name}.ts`)], {
      stdio: 'inherit',
    }),
]);
const wanted = RegExp(process.argv[2] ?? '', 'i');
const deployed = execFileSync(requireEngine(NODE_24), ['--version'], { encoding: 'utf8' });

console.log(
  `Functions on Node ${deployed.trim()}, commands on ${process.version}, ${cpus().length} cores (${process.arch}). A local measurement: nothing here runs on AWS.`,
);
try {
  for (const [name, run] of [...Object.entries(cases), ...scripts] as [string, () => unknown][]) {
    if (!wanted.test(name)) continue;
    console.log(`\n${name}`);
    await run();
  }
} finally {
  await finish();
}
