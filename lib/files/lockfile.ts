// Loaded on demand through this file, as a bundled CommonJS package has no named exports under `import()`.
export { lock } from 'proper-lockfile';
