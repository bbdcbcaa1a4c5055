import { SetupError } from '../event/errors.js';
import { folderStore } from './folder-store.js';
import { s3Store } from './s3-store.js';
import type { Store } from './store.js';

/** `location` is a folder or `s3://bucket/prefix`. */
export function openStore(location: string): Store {
  const [, bucket, prefix] = /^s3:\/\/([^/]+)(.*)$/is.exec(location) ?? [];
  if (bucket) return s3Store(bucket, prefix);
  if (location === '' || /^[a-z][a-z\d+.-]+:\/\//i.test(location)) {
    throw new SetupError('files are kept in a folder or on S3', 'give a path or s3://bucket/prefix');
  }
  return folderStore(location);
}
