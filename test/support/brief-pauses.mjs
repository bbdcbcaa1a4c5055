// Makes a hosted handler's pause after a held batch a twentieth as long. Its length has a test of its own.
import { syncBuiltinESMExports } from 'node:module';
import timers from 'node:timers/promises';

const sleep = timers.setTimeout;
timers.setTimeout = (ms, ...rest) => sleep(ms / 20, ...rest);
syncBuiltinESMExports();
