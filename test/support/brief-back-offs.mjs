// Makes a handler's waits between retries a twentieth as long. Longer timers are time limits, and stay.
const LONGEST_BACK_OFF_MS = 2000;
const setTimer = globalThis.setTimeout;

globalThis.setTimeout = (callback, ms, ...rest) =>
  setTimer(callback, ms <= LONGEST_BACK_OFF_MS ? ms / 20 : ms, ...rest);
