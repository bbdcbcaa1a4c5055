import { existsSync } from 'node:fs';
import type { NoticeListener } from '../sinks/sink.js';

/** Where things are, as the commands' shared options give it. */
export interface Locations {
  readonly mappings?: string;
  readonly db?: string;
  readonly lake?: string;
  /** The catalog of the stack's own lake. */
  readonly glueDatabase?: string;
  readonly quarantine?: string;
  /** Lambda's failure destination. */
  readonly failures?: string;
  /** The DynamoDB tables whose streams a stack reads. */
  readonly tables?: readonly string[];
  /** The name of each sink's function, in a stack. */
  readonly handlers?: Readonly<Record<string, string>>;
}

/** Where local runs keep what they are not told to keep elsewhere. */
export const LOCAL = { db: '.tailrace/db', lake: '.tailrace/lake', quarantine: '.tailrace/quarantine' };

/** Hears of work as it is done, and of what the user should know. */
export interface Observer {
  readonly onNotice: NoticeListener;
  /** `table` is the one in hand, of several. */
  onProgress(done: number, total?: number, table?: string): void;
}

/** The table that `dynamodb://Table` names. */
export function dynamoTableOf(location: string): string | undefined {
  return /^dynamodb:\/\/(.*)$/s.exec(location)?.[1];
}

/** The stream that `kinesis://Stream` names. */
export function kinesisStreamOf(location: string): string | undefined {
  return /^kinesis:\/\/(.*)$/s.exec(location)?.[1];
}

/** Whether this is `DATABASE#TABLE` or `DATABASE#SCHEMA.*`, and no file's name. */
export function namesSqlTables(location: string): boolean {
  return /^(?!s3:|table:).+#[^#@]+$/s.test(location) && !existsSync(location);
}
