import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { cpSync, existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { dynamoRecord, lambdaEvent } from '../lib/testing/events.js';
import '../test/support/offline.js';
import { root } from './bundle.js';

const { devDependencies } = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'));
const usersOwnTools = ['aws-cdk-lib', 'constructs', 'typescript', 'tsx', 'vitest', '@types/node'];

function run(cwd: string, program: string, ...args: string[]): string {
  try {
    return execFileSync(program, args, { cwd, encoding: 'utf8', stdio: ['ignore', 'pipe', 'inherit'] });
  } catch (error) {
    throw new Error(`${program} ${args.join(' ')} failed\n${(error as { stdout: string }).stdout}`);
  }
}

/** Installs the package into a copy of `scripts/consumer`, and uses it in each way that a user would. */
function check(project: string, source: string): void {
  mkdirSync(project);
  cpSync(join(root, 'scripts/consumer'), project, { recursive: true });
  writeFileSync(join(project, 'package.json'), JSON.stringify({ private: true, type: 'module' }));
  const install = (...packages: string[]) =>
    run(project, 'npm', 'install', '--no-audit', '--loglevel=error', ...packages);
  const tool = (name: string, ...args: string[]) =>
    run(project, join(project, 'node_modules/.bin', name), ...args);

  install(source);
  const isInstalled = (name: string) => existsSync(join(project, 'node_modules', name));
  const strays = Object.keys(devDependencies).filter(
    (name) => !name.startsWith('@types/') && isInstalled(name),
  );
  assert.deepEqual(strays, [], 'packages that users do not need were installed');

  const order = { table: 'Orders', keys: { id: 'a' }, newImage: { status: 'PAID' } };
  const event = lambdaEvent([dynamoRecord({ ...order, op: 'insert', sequence: 1 })]);
  writeFileSync(join(project, 'event.json'), JSON.stringify(event));
  tool('tailrace', 'run', '--mappings', 'orders.yaml', '--db', 'db', '--lake', 'lake', 'event.json');
  const replica = `
    const aws = await (await import('tailrace/testing')).startLocalAws({ database: 'db' });
    console.log(JSON.stringify(await aws.query('SELECT id, status FROM orders')));
    await aws.close();`;
  const rows = JSON.parse(run(project, process.execPath, '--input-type=module', '-e', replica));
  assert.deepEqual(rows, [{ id: 'a', status: 'PAID' }]);
  assert.ok(existsSync(join(project, 'lake/orders')), 'the lake was not written');

  install(...usersOwnTools.map((name) => `${name}@${devDependencies[name]}`));
  tool('tsc');
  tool('tsx', 'app.ts');
  assert.match(
    readFileSync(join(project, 'cdk.out/Shop.template.json'), 'utf8'),
    /Lambda::EventSourceMapping/,
  );
  tool('vitest', 'run');
  console.log(`${source}: the CLI, tailrace/cdk and tailrace/testing work`);
}

const scratch = mkdtempSync(join(tmpdir(), 'tailrace-package-'));
try {
  const tarball = run(root, 'npm', 'pack', '--silent', '--pack-destination', scratch).trim();
  check(join(scratch, 'packed'), join(scratch, tarball));
  check(join(scratch, 'git'), `git+${pathToFileURL(root).href.replace(/\/$/, '')}`);
} finally {
  rmSync(scratch, { recursive: true, force: true });
}
