export const READ_AND_WRITE = ['SELECT', 'INSERT', 'UPDATE', 'DELETE'];

/** Not a privilege that can be granted: PostgreSQL lets only a table's owner alter it. */
export const OWNERSHIP = 'OWNERSHIP';
