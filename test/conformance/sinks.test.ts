// Two cases for each format. sinks.servers.test.ts has every feed, story and shape.
import { formats } from '../support/histories.js';
import { feeds } from './feeds.js';
import { sinksAgree } from './sinks.js';
import type { Case } from './sinks-cases.js';

const cases = Object.keys(formats).flatMap((feed): Case[] => [
  { feed, story: feeds[feed].truncate ? 'truncate' : 'snapshot', shape: 'rows', seed: 0 },
  { feed, story: 'snapshot', shape: 'filtered children', seed: 0 },
]);

sinksAgree(
  ['embedded PostgreSQL', 'the lake'],
  [...cases, { feed: 'dms', story: 'reload', shape: 'rows', seed: 0 }],
);
