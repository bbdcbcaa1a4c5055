// Loaded before a handler, to make its pauses and back-offs a twentieth as long. Its time limits stay as they are.
import { syncBuiltinESMExports } from 'node:module';
import timers from 'node:timers/promises';

const LONGEST_PAUSE_MS = 8000;
const hurried = (ms) => (ms <= LONGEST_PAUSE_MS ? ms / 20 : ms);
const [setTimer, sleep] = [globalThis.setTimeout, timers.setTimeout];

globalThis.setTimeout = (callback, ms, ...rest) => setTimer(callback, hurried(ms), ...rest);
timers.setTimeout = (ms, ...rest) => sleep(hurried(ms), ...rest);
syncBuiltinESMExports();
