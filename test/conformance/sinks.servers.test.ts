import { feeds } from './feeds.js';
import { sinksAgree } from './sinks.js';
import { type Case, isPossible, SHAPES, STORIES } from './sinks-cases.js';

const SEEDS = Number(process.env.TAILRACE_TEST_SEEDS ?? 1);

const cases = Object.keys(feeds).flatMap((feed) =>
  Object.keys(STORIES).flatMap((story) =>
    Object.keys(SHAPES).flatMap((shape) =>
      Array.from({ length: SEEDS }, (_, index) => ({ feed, story, shape, seed: index + 1 }) as Case),
    ),
  ),
);

sinksAgree(['PostgreSQL', 'MySQL', 'the lake'], cases.filter(isPossible));
