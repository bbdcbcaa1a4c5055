import { spawn } from 'node:child_process';
import { once } from 'node:events';
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  openSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import pRetry from 'p-retry';
import { freePort } from './servers.js';
import { PAST_DAYS, runOnTrino } from './trino-client.js';

export const JAVA_OPTIONS = [
  '-Xmx2G',
  // The tests are over before the optimising compiler would pay for itself.
  '-XX:TieredStopAtLevel=1',
  '-XX:ReservedCodeCacheSize=256M',
  '-XX:+UseSerialGC',
  '-Dfile.encoding=UTF-8',
  '-Duser.timezone=UTC',
  '-Djdk.attach.allowAttachSelf=true',
  '-Dcom.amazonaws.sdk.disableEc2Metadata=true',
  '-Dconfig=etc/config.properties',
];

const serverSettings = (url: URL) => ({
  coordinator: true,
  'node-scheduler.include-coordinator': true,
  'node.environment': 'test',
  'node.bind-ip': url.hostname,
  'node.internal-address': url.hostname,
  'http-server.http.port': url.port,
  'http-server.log.enabled': false,
  'discovery.uri': url.origin,
  'web-ui.enabled': false,
  // The tables are tiny, so a query's cost is in planning it and in starting its tasks.
  'task.concurrency': 1,
});

const awsSettings = (endpoint: string) => ({
  'hive.metastore.glue.endpoint-url': endpoint,
  'hive.metastore.glue.region': 'us-east-1',
  'hive.metastore.glue.aws-access-key': 'local',
  'hive.metastore.glue.aws-secret-key': 'local',
  'hive.s3.endpoint': endpoint,
  'hive.s3.path-style-access': true,
  'hive.s3.aws-access-key': 'local',
  'hive.s3.aws-secret-key': 'local',
});

const icebergSettings = (endpoint: string) => ({
  ...awsSettings(endpoint),
  'connector.name': 'iceberg',
  'iceberg.catalog.type': 'glue',
  'iceberg.expire_snapshots.min-retention': '0s',
  'iceberg.remove_orphan_files.min-retention': '0s',
});

const catalogSettings = (endpoint: string) => ({
  ...awsSettings(endpoint),
  'connector.name': 'hive',
  'hive.metastore': 'glue',
  // As in Athena: partitions come from the table's parameters, and most days have no folder.
  'hive.partition-projection-enabled': true,
  'hive.ignore-absent-partitions': true,
  'hive.security': 'file',
  'security.config-file': 'etc/rules.json',
});

/** Tables over local folders, which Trino may write. */
const fileCatalogSettings = (folder: string) => ({
  'connector.name': 'hive',
  'hive.metastore': 'file',
  'hive.metastore.catalog.dir': pathToFileURL(join(folder, 'metastore')),
  'hive.non-managed-table-writes-enabled': true,
  'hive.temporary-staging-directory-enabled': false,
  'hive.security': 'allow-all',
});

/** Spares Trino the listing of each day since 2023 in every query, without a change to any table. */
const ACCESS_RULES = {
  tables: [
    {
      table: '.*_files',
      privileges: ['SELECT', 'GRANT_SELECT'],
      filter: `tailrace_date IN (${PAST_DAYS.map((day) => `DATE '${day}'`)}) OR tailrace_date >= current_date - INTERVAL '7' DAY`,
    },
    { privileges: ['SELECT', 'GRANT_SELECT'] },
  ],
};

function installedTrino(): string {
  const home = resolve(process.env.TAILRACE_TEST_TRINO ?? '', 'opt/trino-server');
  if (existsSync(home)) return home;
  throw new Error(
    'Trino is missing: run `.ci/install-trino FOLDER`, and set TAILRACE_TEST_TRINO to that folder',
  );
}

/** A folder for Trino to run in, with the plugins that it needs. */
function configure(home: string, url: URL, awsPort: number): string {
  const folder = mkdtempSync(join(tmpdir(), 'tailrace-trino-'));
  for (const each of ['etc/catalog', 'plugin']) mkdirSync(join(folder, each), { recursive: true });
  for (const each of ['plugin/hive', 'plugin/iceberg']) symlinkSync(join(home, each), join(folder, each));
  const save = (name: string, settings: object) =>
    writeFileSync(
      join(folder, `etc/${name}.properties`),
      Object.entries(settings)
        .map(([key, value]) => `${key}=${value}\n`)
        .join(''),
    );
  save('config', serverSettings(url));
  save('catalog/awsdatacatalog', catalogSettings(`http://127.0.0.1:${awsPort}`));
  save('catalog/iceberg', icebergSettings(`http://127.0.0.1:${awsPort}`));
  save('catalog/files', fileCatalogSettings(folder));
  writeFileSync(join(folder, 'etc/rules.json'), JSON.stringify(ACCESS_RULES));
  return folder;
}

/** Vitest's global set-up for the `trino` project. Its workers inherit the variables. */
export default () => startTrino(JAVA_OPTIONS);

export async function startTrino(javaOptions: string[]) {
  const home = installedTrino();
  const [url, awsPort] = [new URL(`http://127.0.0.1:${await freePort()}`), await freePort()];
  const folder = configure(home, url, awsPort);
  const log = join(folder, 'server.log');
  const output = openSync(log, 'w');
  const child = spawn('java', [...javaOptions, '-cp', join(home, 'lib/*'), 'io.trino.server.TrinoServer'], {
    cwd: folder,
    env: { PATH: process.env.PATH, AWS_EC2_METADATA_DISABLED: 'true' },
    stdio: ['ignore', output, output],
  });
  // It holds nothing worth a clean shutdown.
  const kill = () => child.kill('SIGKILL');
  const running = () => child.exitCode === null && child.signalCode === null;

  async function stop() {
    if (running() && kill()) await once(child, 'exit');
    process.off('exit', kill);
    rmSync(folder, { recursive: true, force: true });
  }

  process.on('exit', kill);
  try {
    await once(child, 'spawn');
    // Trino answers before it has a node to run queries on.
    await pRetry(() => runOnTrino(url.origin, 'SELECT count(*) FROM system.runtime.nodes'), {
      retries: 600,
      factor: 1,
      minTimeout: 500,
      shouldRetry: running,
    });
  } catch (cause) {
    const error = new Error(`Trino did not start\n${readFileSync(log, 'utf8').slice(-5000)}`, { cause });
    await stop();
    throw error;
  }
  process.env.TAILRACE_TEST_TRINO_URL = url.origin;
  process.env.TAILRACE_TEST_TRINO_PID = String(child.pid);
  process.env.TAILRACE_TEST_TRINO_AWS_PORT = String(awsPort);
  return stop;
}
