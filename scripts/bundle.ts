import { existsSync } from 'node:fs';
import { mkdir, readdir, rename, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

export const root = fileURLToPath(new URL('..', import.meta.url));

const notForLambda = ['aws-cdk-lib', 'constructs', 'commander', '@electric-sql/pglite', 'pg', 'mysql2'];

export interface Bundle {
  readonly name: string;
  readonly bytes?: number;
  readonly problem?: string;
}

/** Bundles each `functions/NAME/index.ts` as `dist/functions/NAME/index.mjs`. */
export async function bundleFunctions(): Promise<Bundle[]> {
  const folder = join(root, 'functions');
  const names = existsSync(folder) ? await readdir(folder) : [];
  return Promise.all(names.filter((name) => existsSync(join(folder, name, 'index.ts'))).map(bundle));
}

async function bundle(name: string): Promise<Bundle> {
  const path = join(root, 'dist/functions', name, 'index.mjs');
  try {
    const { code, inputs } = await compile(`functions/${name}/index.ts`);
    const strays = notForLambda.filter((stray) =>
      inputs.some((input) => input.includes(`node_modules/${stray}/`)),
    );
    if (strays.length > 0)
      throw new Error(`it imports ${strays.join(' and ')}, which no function should carry`);
    // Renamed into place, so that a test run in another process never loads half a file.
    const draft = join(root, 'dist', `.${name}.${process.pid}`);
    await mkdir(dirname(path), { recursive: true });
    await writeFile(draft, code);
    await rename(draft, path);
    return { name, bytes: code.length };
  } catch (error) {
    await rm(path, { force: true });
    return { name, problem: (error as Error).message };
  }
}

export async function compile(entry: string): Promise<{ code: Uint8Array; inputs: string[] }> {
  const { outputFiles, metafile } = await build({
    absWorkingDir: root,
    entryPoints: [entry],
    bundle: true,
    minify: true,
    platform: 'node',
    target: 'node20',
    format: 'esm',
    // The SDK's ES modules shed the commands we never send; its CommonJS build cannot.
    mainFields: ['module', 'main'],
    banner: {
      js: "import{createRequire as __createRequire}from'node:module';const require=__createRequire(import.meta.url);",
    },
    write: false,
    metafile: true,
    logLevel: 'silent',
  });
  const inputs = Object.values(metafile.outputs).flatMap((output) => Object.keys(output.inputs));
  return { code: outputFiles[0].contents, inputs };
}
