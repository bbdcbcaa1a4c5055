import { messageOf } from '../../event/errors.js';
import { toText } from '../../event/json.js';
import type { Observer } from '../../operations/locations.js';
import type { Summaries } from '../../pipeline/pipeline.js';

/** Shows control and direction characters as escapes, so that users' text cannot drive the terminal. */
function printable(text: string): string {
  return text.replace(
    /(?!\n)[\p{Cc}\p{Bidi_Control}]/gu,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}

/** Prints a command's result: `data` under `--json`, else `text`. */
export function report(options: { json?: boolean }, data: unknown, text: string): void {
  print(options.json ? JSON.stringify(data, exactly, 2) : text);
}

export function print(text: string): void {
  console.log(printable(withoutPasswords(text)));
}

function exactly(_name: string, value: unknown): unknown {
  if (typeof value === 'bigint') return String(value);
  return value instanceof Uint8Array ? toText(value) : value;
}

export function warn(message: string): void {
  console.error(printable(withoutPasswords(message)));
}

export function formatTable(headers: readonly string[], rows: readonly (readonly unknown[])[]): string {
  const lines = [headers, ...rows].map((row) =>
    row.map((cell) => printable(String(cell ?? '')).replaceAll('\n', '\\n')),
  );
  const widths = headers.map((_, index) =>
    lines.reduce((width, line) => Math.max(width, line[index]?.length ?? 0), 0),
  );
  const pad = (line: string[]) => line.map((cell, index) => cell.padEnd(widths[index] ?? 0));
  return lines.map((line) => pad(line).join('  ').trimEnd()).join('\n');
}

/** Counts work on standard error: in place on a terminal, and every few seconds elsewhere. */
export function progress(label: string) {
  const { stderr } = process;
  const interval = stderr.isTTY ? 200 : 5000;
  const started = Date.now();
  let shown = started;
  return {
    /** With a `total`, also shows the time left. */
    update(done: number, total?: number, table?: string) {
      const now = Date.now();
      if (now - shown < interval) return;
      shown = now;
      const rate = (done * 1000) / (now - started);
      const left = total && total > done && rate ? `, about ${Math.ceil((total - done) / rate)} s left` : '';
      const line = `${label}: ${count(done)} (${count(Math.round(rate))}/s${left})${table ? `, now ${printable(table)}` : ''}`;
      stderr.write(stderr.isTTY ? `\r${line}\x1b[K` : `${line}\n`);
    },
    done() {
      if (stderr.isTTY && shown !== started) stderr.write('\r\x1b[K');
    },
  };
}

export const count = (number: number) => number.toLocaleString('en-US');

const PASSWORDS = [/(?<=\/\/[^/:]*):.+@/s, /\bpassword=[^&\s]+/i];

/** Hides the passwords in the command's own arguments, which a message may quote whole. */
function withoutPasswords(text: string): string {
  const secrets = process.argv.flatMap((word) =>
    PASSWORDS.flatMap((pattern) => pattern.exec(word)?.[0] ?? []),
  );
  return secrets.reduce((shown, secret) => {
    const hidden = secret.startsWith(':') ? ':****@' : 'password=****';
    return shown.replaceAll(secret, hidden).replaceAll(JSON.stringify(secret).slice(1, -1), hidden);
  }, text);
}

/** Runs an operation, showing its notices and its progress on standard error. */
export function observed<T>(label: string, work: (observer: Observer) => Promise<T>): Promise<T> {
  const meter = progress(label);
  return work({ onNotice: (notice) => warn(messageOf(notice)), onProgress: meter.update }).finally(
    meter.done,
  );
}

/** What became of a run's records in each sink, and where those that were not written are. */
export function summaryLines(summaries: Summaries, what: string, quarantine: string): string[] {
  const counts = ['records', 'applied', 'stale', 'leftOut', 'markers', 'quarantined', 'waiting'] as const;
  const rows = Object.entries(summaries).map(([sink, summary]) => [
    sink,
    ...counts.map((name) => count(summary[name])),
  ]);
  const lines = [formatTable(['sink', ...counts.map((name) => name.replace('Out', ' out'))], rows)];
  if (Object.values(summaries).every(({ quarantined, waiting }) => quarantined + waiting === 0)) return lines;
  return [
    ...lines,
    `\nSome ${what} were not written. They are kept in ${quarantine}; see tailrace quarantine list.`,
  ];
}
