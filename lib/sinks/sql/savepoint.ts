import type { Session } from './database.js';
import { DatabaseFailure } from './database.js';
import { mayBeAboutRows } from './failure.js';
import { raw } from './statement.js';

/** Takes back what `work` did if the database refuses it, or if `keeps` is false, and leaves the transaction usable. */
export async function underSavepoint<T>(transaction: Session, work: () => Promise<T>, keeps = true) {
  await transaction.query(raw('SAVEPOINT attempt'));
  const result = await work().catch((error) => {
    // Any other failure may have ended the transaction, savepoint and all.
    if (mayBeAboutRows(error)) return error;
    throw error;
  });
  if (!keeps || result instanceof DatabaseFailure)
    await transaction.query(raw('ROLLBACK TO SAVEPOINT attempt'));
  return result;
}
