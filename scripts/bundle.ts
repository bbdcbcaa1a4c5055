import { existsSync } from 'node:fs';
import { copyFile, mkdir, readdir, rename, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { type BuildOptions, build, type Metafile } from 'esbuild';

export const root = fileURLToPath(new URL('..', import.meta.url));

const notForLambda = ['aws-cdk-lib', 'constructs', 'commander', '@electric-sql/pglite', 'pg', 'mysql2'];

const forNode = {
  absWorkingDir: root,
  bundle: true,
  platform: 'node',
  target: 'node20',
  format: 'esm',
  // The SDK's ES modules shed the commands we never send; its CommonJS build cannot.
  mainFields: ['module', 'main'],
  banner: {
    js: "import{createRequire as __createRequire}from'node:module';const require=__createRequire(import.meta.url);",
  },
  metafile: true,
} satisfies BuildOptions;

export interface Bundle {
  readonly name: string;
  /** The source files that it holds code from. */
  readonly inputs?: readonly string[];
  readonly bytes?: number;
  readonly problem?: string;
}

/** Bundles each `functions/NAME/index.ts` as `dist/functions/NAME/index.mjs`, beside its chunks. */
export async function bundleFunctions(): Promise<Bundle[]> {
  const folder = join(root, 'functions');
  const names = existsSync(folder) ? await readdir(folder) : [];
  return Promise.all(names.filter((name) => existsSync(join(folder, name, 'index.ts'))).map(bundle));
}

async function bundle(name: string): Promise<Bundle> {
  const folder = join(root, 'dist/functions', name);
  try {
    const { inputs, bytes } = await compile(`functions/${name}/index.ts`, folder);
    const strays = notForLambda.filter((stray) =>
      inputs.some((input) => input.includes(`node_modules/${stray}/`)),
    );
    if (strays.length > 0)
      throw new Error(`it imports ${strays.join(' and ')}, which no function should carry`);
    return { name, inputs, bytes };
  } catch (error) {
    await rm(folder, { recursive: true, force: true });
    return { name, problem: (error as Error).message };
  }
}

/** Makes `folder` a function's. What it imports only when needed is in files apart, which a cold start does not read. */
export async function compile(entry: string, folder: string): Promise<{ inputs: string[]; bytes: number }> {
  const { outputFiles, metafile } = await build({
    ...forNode,
    entryPoints: { index: entry },
    outdir: folder,
    outExtension: { '.js': '.mjs' },
    splitting: true,
    chunkNames: 'chunk-[hash]',
    minify: true,
    // A deployed function takes its hash key from Secrets Manager alone.
    define: { 'process.env.TAILRACE_HASH_KEY': 'undefined' },
    write: false,
    logLevel: 'silent',
  });
  checkDynamicImports(metafile);
  await mkdir(folder, { recursive: true });
  // Renamed into place, the entry last, so that a test run in another process never loads half a function.
  const files = outputFiles.toSorted((a, b) => (a.path < b.path ? -1 : 1));
  for (const { path, contents } of files) {
    const draft = `${folder}.${process.pid}`;
    await writeFile(draft, contents);
    await rename(draft, path);
  }
  for (const name of await readdir(folder))
    if (!files.some(({ path }) => path === join(folder, name))) await rm(join(folder, name), { force: true });
  return {
    inputs: inputsOf(metafile),
    bytes: files.reduce((total, { contents }) => total + contents.length, 0),
  };
}

/**
 * Bundles the CLI, the library, the construct and the test kit, and gives the source files used.
 * They share chunks, so a class is the same through each, and a command loads only what it needs.
 */
export async function bundlePackage(): Promise<string[]> {
  const { metafile } = await build({
    ...forNode,
    entryPoints: [
      'lib/cli/main.ts',
      'lib/index.ts',
      'lib/testing/index.ts',
      'infra/index.ts',
      'infra/app.ts',
    ],
    outdir: 'dist',
    splitting: true,
    chunkNames: 'lib/chunks/[name]-[hash]',
    // PGlite loads its WebAssembly from beside its own files; pg-native is an option of pg's that we do not use.
    external: ['aws-cdk-lib', 'constructs', '@electric-sql/pglite', 'pg-native'],
  });
  checkDynamicImports(metafile);
  const thread = 'lib/testing/handler-thread.mjs';
  await copyFile(join(root, thread), join(root, 'dist', thread));
  return inputsOf(metafile);
}

function checkDynamicImports({ inputs, outputs }: Metafile): void {
  for (const { entryPoint } of Object.values(outputs)) {
    if (entryPoint && inputs[entryPoint]?.format === 'cjs')
      throw new Error(
        `import() would lose the named exports of ${entryPoint}; re-export them from a file of ours`,
      );
  }
}

function inputsOf({ outputs }: Metafile): string[] {
  return Object.values(outputs).flatMap((output) => Object.keys(output.inputs));
}
