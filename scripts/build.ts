import { spawnSync } from 'node:child_process';
import { chmodSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { mappingJsonSchema } from '../lib/mapping/settings.js';
import { bundleFunctions, bundlePackage, root } from './bundle.js';
import { licenceNotices } from './notices.js';

for (const folder of ['dist/lib', 'dist/infra']) rmSync(join(root, folder), { recursive: true, force: true });
const [functions, packageInputs] = await Promise.all([bundleFunctions(), bundlePackage()]);
chmodSync(join(root, 'dist/lib/cli/main.js'), 0o755);

// npm relays what `prepare` prints, and `npm pack` keeps standard output for the file's name.
for (const { name, bytes = 0, problem } of functions) {
  console.error(`dist/functions/${name}: ${problem ?? `${Math.round(bytes / 1024)} KB`}`);
  if (problem) process.exitCode = 1;
}

const bundled = [...packageInputs, ...functions.flatMap(({ inputs = [] }) => inputs)];
writeFileSync(join(root, 'dist/THIRD-PARTY-NOTICES.txt'), licenceNotices(bundled));
writeFileSync(join(root, 'dist/mapping.schema.json'), JSON.stringify(mappingJsonSchema(), null, 2));

const { status } = spawnSync('tsc -p tsconfig.build.json', { cwd: root, shell: true, stdio: 'inherit' });
if (status !== 0) process.exitCode = 1;
