/** Optimising PostgreSQL's WebAssembly takes seconds in each process, more than it saves in a test. */
export const V8_FLAGS = ['--liftoff-only', '--single-threaded-gc'];
