export type { AuroraCluster, SinkOptions, TailraceProps } from './props.js';
export { Tailrace } from './tailrace.js';
