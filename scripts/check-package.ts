import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import {
  cpSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { dynamoRecord, lambdaEvent } from '../lib/testing/events.js';
import { root } from './bundle.js';
import { followWalkthrough } from './walkthrough.js';

const { dependencies, devDependencies } = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'));
const usersOwnTools = ['aws-cdk-lib', 'constructs', 'typescript', 'tsx', 'vitest', '@types/node'];

const MAX_INSTALLED_MB = 55;

// Whatever is run here must not reach for AWS.
Object.assign(process.env, {
  AWS_ENDPOINT_URL: 'http://127.0.0.1:1',
  AWS_REGION: 'us-east-1',
  AWS_ACCESS_KEY_ID: 'local',
  AWS_SECRET_ACCESS_KEY: 'local',
  AWS_EC2_METADATA_DISABLED: 'true',
});

function run(cwd: string, program: string, ...args: string[]): string {
  try {
    return execFileSync(program, args, { cwd, encoding: 'utf8', stdio: ['ignore', 'pipe', 'inherit'] });
  } catch (error) {
    throw new Error(`${program} ${args.join(' ')} failed\n${(error as { stdout: string }).stdout}`);
  }
}

/** The install is small, and nothing that is published later can change it. */
function checkInstall(project: string): number {
  const { packages } = JSON.parse(readFileSync(join(project, 'package-lock.json'), 'utf8'));
  const { '': _project, 'node_modules/tailrace': _tailrace, ...others } = packages;
  const installed = Object.entries<{ version: string }>(others).map(([path, { version }]) => [
    path.replace('node_modules/', ''),
    version,
  ]);
  assert.deepEqual(Object.fromEntries(installed), dependencies, 'pin a dependency exactly, or bundle it');
  assert.doesNotMatch(Object.keys(dependencies).join(), /@aws-sdk|@smithy/, 'the AWS SDK must be bundled');

  const megabytes = Number.parseInt(run(project, 'du', '-sm', 'node_modules'), 10);
  assert.ok(megabytes <= MAX_INSTALLED_MB, `the install is ${megabytes} MB, over ${MAX_INSTALLED_MB}`);
  const notices = readFileSync(join(project, 'node_modules/tailrace/dist/THIRD-PARTY-NOTICES.txt'), 'utf8');
  for (const name of ['@aws-sdk/client-s3', '@middy/core', 'pg'])
    assert.ok(notices.includes(`\n${name} `), name);
  return megabytes;
}

/** Bundling can break a package that no other check loads, so every chunk is loaded once. */
function loadChunks(project: string): void {
  const folder = join(project, 'node_modules/tailrace/dist/lib/chunks');
  const imports = readdirSync(folder).map((name) => `import '${pathToFileURL(join(folder, name))}';`);
  run(project, process.execPath, '--input-type=module', '-e', imports.join(''));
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
  const megabytes = checkInstall(project);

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
  loadChunks(project);
  // First with no SDK, as our types must not need one. Then with the checkout's, as the user's own.
  tool('tsc', '--project', 'tsconfig.without-sdk.json');
  symlinkSync(join(root, 'node_modules/@aws-sdk'), join(project, 'node_modules/@aws-sdk'));
  tool('tsc');
  tool('tsx', 'app.ts');
  assert.match(
    readFileSync(join(project, 'cdk.out/Shop.template.json'), 'utf8'),
    /Lambda::EventSourceMapping/,
  );
  tool('vitest', 'run');
  console.log(`${source}: ${megabytes} MB; the CLI, tailrace/cdk and tailrace/testing work`);
}

const scratch = mkdtempSync(join(tmpdir(), 'tailrace-package-'));
try {
  const tarball = run(root, 'npm', 'pack', '--silent', '--pack-destination', scratch).trim();
  followWalkthrough(join(scratch, 'walkthrough'), join(scratch, tarball));
  check(join(scratch, 'packed'), join(scratch, tarball));
  check(join(scratch, 'git'), `git+${pathToFileURL(root).href.replace(/\/$/, '')}`);
} finally {
  rmSync(scratch, { recursive: true, force: true });
}
