import { expect, it } from 'vitest';
import { fromJdbc } from '../../../lib/sinks/sql/transports/jdbc.js';

const settingsOf = (text) => {
  const { href, search, searchParams } = new URL(fromJdbc(text));
  return [href.replace(search, ''), Object.fromEntries(searchParams)];
};

it.each([
  ['jdbc:postgresql:shop', 'postgresql://localhost/shop', {}],
  [
    'jdbc:postgresql://db:5433/shop?user=me&password=p%40ss%25&prepareThreshold=0',
    'postgresql://me:p%40ss%25@db:5433/shop',
    {},
  ],
  [
    'jdbc:postgresql://db/shop?ssl=true&currentSchema=sales',
    'postgresql://db/shop',
    { sslmode: 'verify-full', uselibpqcompat: 'true', options: '-c search_path=sales' },
  ],
  ['jdbc:mysql://db/shop?useSSL=false&serverTimezone=UTC', 'mysql://db/shop', {}],
  [
    'jdbc:mysql://db/shop?sslMode=REQUIRED',
    'mysql://db/shop',
    { ssl: '{"rejectUnauthorized":false,"verifyIdentity":false}' },
  ],
  [
    'jdbc:mariadb://db/shop?sslMode=verify-full',
    'mariadb://db/shop',
    { ssl: '{"rejectUnauthorized":true,"verifyIdentity":true}' },
  ],
])('reads %s', (text, address, settings) => expect(settingsOf(text)).toEqual([address, settings]));

it.each([
  ['jdbc:h2:mem:test;PASSWORD=secret', /^(?!.*secret).*connect\('memory:'\)/],
  ['jdbc:h2:file:/data/test;PASSWORD=secret', /^(?!.*secret).*the folder \/data\/test,/],
  ['jdbc:sqlserver://db;password=secret', /^(?!.*secret).*jdbc:sqlserver: is not supported/],
  ['jdbc:mysql://a:1,b:2/shop', /several hosts/],
])('says what to use in place of %s', (text, message) => expect(() => fromJdbc(text)).toThrow(message));
