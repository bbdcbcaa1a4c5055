import { randomBytes, randomUUID } from 'node:crypto';
import { segmentOf } from '../layout.js';

// Object keys are stored, so all of this file is part of the format.
export const ICEBERG = '_tailrace/iceberg/';
export const INBOXES = `${ICEBERG}inbox/`;
export const LEASE_KEY = `${ICEBERG}lease.json`;

/** Only `tables` is the table's location. An engine that removes orphans there leaves the others alone. */
export function folderOf(
  kind: 'tables' | 'ledger' | 'inbox' | 'waiting' | 'refused',
  prefix: string,
): string {
  return `${ICEBERG}${kind}/${segmentOf(prefix)}/`;
}

let lastTurn = 0;

/** A name that is never used again, and that sorts after those that this process has already made. */
export function nextName(): string {
  lastTurn = Math.max(Date.now() * 1000, lastTurn + 1);
  return `${lastTurn}-${randomBytes(6).toString('hex')}`;
}

export const fileNameOf = (key: string) => key.slice(key.lastIndexOf('/') + 1);

/** For a copy of the lake's file `key`. What was in the lake before the table sorts ahead of what is new. */
export function inboxKey(prefix: string, key: string, age: 'earlier' | 'later' = 'later'): string {
  return `${folderOf('inbox', prefix)}${age}-${nextName()}-${fileNameOf(key)}`;
}

const OWN = 'tailrace-';

export const newFileName = (extension: string) => `${OWN}${randomUUID()}.${extension}`;

/** False for what a query engine has written. */
export const isOwnFile = (key: string) => fileNameOf(key).startsWith(OWN);
