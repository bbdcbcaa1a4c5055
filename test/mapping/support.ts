import { toText } from '../../lib/event/json.js';
import { parseType } from '../../lib/event/type-name.js';
import { WAEvent } from '../../lib/event/wa-event.js';
import { Projection } from '../../lib/mapping/projection.js';
import { validateMapping } from '../../lib/mapping/validate.js';

export const ITEMS = {
  name: 'Orders',
  key: ['id'],
  format: {
    name: 'dynamodb',
    absent: 'null',
    wholeBeforeImages: true,
    exactNames: true,
    hasItems: true,
    conventions: {},
  },
};
export const ROWS = {
  schema: 'shop',
  name: 'orders',
  format: { name: 'debezium', absent: 'null', conventions: { jsonText: true } },
};
export const PARTIAL = { ...ROWS, format: { ...ROWS.format, absent: 'unchanged' } };

export const event = (op, image, more = {}) =>
  new WAEvent({ table: ITEMS, op, image, offset: '011', ...more });
export const insert = (image, more = {}) => event('insert', image, more);
export const update = (beforeImage, image, more = {}) => event('update', image, { beforeImage, ...more });
export const remove = (image, more = {}) => event('delete', image, more);

export const mappingOf = (settings = {}) => validateMapping({ name: 'm', source: '*', sql: {}, ...settings });

/** Columns as `name type`, of which the type is `string` by default. */
export function schemaOf(columns: string[], key = ['id']) {
  const columnOf = ([name, type = 'string']: string[]) => ({ name, type: parseType(type) });
  return { columns: columns.map((each) => columnOf(each.split(' '))), key };
}

export const project = (settings, columns, key?, options?) =>
  new Projection(mappingOf(settings), schemaOf(columns, key), options);

export const texts = (row) => row?.map((cell) => (cell === undefined || cell === null ? cell : toText(cell)));
