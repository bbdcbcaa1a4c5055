import type { Random } from '../test/support/random.js';

export type Kind = 'text' | 'int' | 'decimal' | 'timestamp' | 'boolean' | 'binary';

/** Plain data, since peers get it through their environment. Every table has an int column `qty`. */
export interface Shape {
  columns: [name: string, kind: Kind][];
  key: string[];
  /** Characters added to the column `note`. */
  padding?: number;
}

export const ORDERS: Shape = {
  key: ['id'],
  columns: [
    ['id', 'text'],
    ['customer', 'text'],
    ['status', 'text'],
    ['region', 'text'],
    ['qty', 'int'],
    ['price', 'decimal'],
    ['paid', 'boolean'],
    ['placed', 'timestamp'],
    ['note', 'text'],
  ],
};

export const NARROW: Shape = {
  key: ['id'],
  columns: [ORDERS.columns[0], ORDERS.columns[2], ORDERS.columns[4]],
};

export const WIDE: Shape = {
  key: ['id'],
  columns: [
    ...ORDERS.columns,
    ...Array.from({ length: 91 }, (_, index): [string, Kind] => [
      `c${index}`,
      ORDERS.columns[1 + (index % 8)][1],
    ]),
  ],
};

export const COMPOSITE: Shape = { key: ['id', 'part'], columns: [['part', 'binary'], ...ORDERS.columns] };

const SQL_TYPES = {
  postgres: {
    text: 'text',
    int: 'int',
    decimal: 'numeric(38,5)',
    timestamp: 'timestamptz',
    boolean: 'boolean',
    binary: 'bytea',
  },
  mysql: {
    text: 'varchar(100)',
    int: 'int',
    decimal: 'decimal(38,5)',
    timestamp: 'datetime(6)',
    boolean: 'boolean',
    binary: 'varbinary(16)',
  },
};

export function createTable(
  engine: keyof typeof SQL_TYPES,
  name: string,
  { columns, key }: Shape,
  isLog = false,
): string {
  const last = isLog ? 'operation varchar(12)' : `PRIMARY KEY (${key})`;
  return `CREATE TABLE ${name} (${columns.map(([column, kind]) => `${column} ${SQL_TYPES[engine][kind]}`)}, ${last})`;
}

const WORDS = ['gift', 'wrap', 'leave', 'at', 'door', 'call', 'first', 'fragile', 'no', 'rush'];

export function randomRow({ columns, padding = 0 }: Shape, id: number, random: Random) {
  const texts = {
    id: () => `o-${id}`,
    status: () => random.oneOf(['NEW', 'PAID', 'SHIPPED']),
    region: () => random.oneOf(['eu', 'us', 'ap']),
    note: () => `${random.oneOf(WORDS)} ${random.oneOf(WORDS)} ${random.oneOf(WORDS)}${'x'.repeat(padding)}`,
  };
  const values = {
    text: (name) => texts[name]?.() ?? `c-${random.below(50_000)}`,
    int: () => random.below(1000),
    decimal: () => random.below(10_000_000) / 100,
    timestamp: () => new Date(1_700_000_000_000 + random.below(1e10)).toISOString(),
    boolean: () => random.chance(0.5),
    binary: () => new Uint8Array([id & 255, 0, 255, (id >> 8) & 255]),
  };
  return Object.fromEntries(columns.map(([name, kind]) => [name, values[kind](name)]));
}
