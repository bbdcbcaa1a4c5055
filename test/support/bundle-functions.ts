import { bundleFunctions } from '../../scripts/bundle.js';

/** Vitest's global set-up. A function that does not build fails its own tests, and no others. */
export default async function bundleBeforeTests() {
  for (const { name, problem } of await bundleFunctions()) {
    if (problem) console.error(`functions/${name} was not bundled: ${problem}`);
  }
}
