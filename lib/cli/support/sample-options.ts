import { Option } from 'commander';
import type { Sample } from '../../operations/sample.js';
import { positiveInteger } from './options.js';
import { count, warn } from './output.js';

export const SAMPLE_INPUTS = 'event files, - for standard input, or dynamodb://Table to scan some items';

export const limitOption = () =>
  new Option(
    '--limit <count>',
    'the most records to read (default: 100,000 from files, 1,000 from a table)',
  ).argParser(positiveInteger);

export const engineOption = (description: string) =>
  new Option('--engine <name>', description).choices(['postgres', 'mysql']).default('postgres');

export async function sampleOf(inputs: readonly string[], { limit }: { limit?: number }): Promise<Sample> {
  const sample = await (await import('../../operations/sample.js')).readSample(inputs, limit);
  if (sample.cutShort.length) {
    warn(
      `warning: only ${count(sample.records)} records were read, and there are more; raise --limit to read them`,
    );
  }
  return sample;
}
