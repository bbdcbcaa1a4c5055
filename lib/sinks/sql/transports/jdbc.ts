import { homedir } from 'node:os';
import { SetupError } from '../../../event/errors.js';

/** The URL that means the same as a JDBC one. Settings of the Java drivers' own are dropped. */
export function fromJdbc(text: string): string {
  const [, scheme = '', rest = ''] = /^jdbc:(?:aws-wrapper:)?(\w+):(.*)$/is.exec(text) ?? [];
  const engine = scheme.toLowerCase();
  if (engine === 'h2') throw h2Equivalent(rest);
  if (!['postgresql', 'mysql', 'mariadb'].includes(engine)) {
    throw new SetupError(
      `jdbc:${engine}: is not supported`,
      'use jdbc:postgresql:, jdbc:mysql: or jdbc:mariadb:',
    );
  }
  // `jdbc:postgresql:shop` is a database on this machine.
  const address = `${engine}:${rest.includes('//') ? rest : `//localhost/${rest.replace(/^\//, '')}`}`;
  if (!address.startsWith(`${engine}://`) || !URL.canParse(address) || new URL(address).host.includes(',')) {
    throw new SetupError(
      'the JDBC URL is malformed, or names several hosts',
      `write it as jdbc:${engine}://HOST:PORT/DATABASE`,
    );
  }
  const url = new URL(address);
  const given = new Map(Array.from(url.searchParams, ([name, value]) => [name.toLowerCase(), value]));
  url.host ||= 'localhost';
  url.username = encodeURIComponent(given.get('user') ?? '') || url.username;
  url.password = encodeURIComponent(given.get('password') ?? '') || url.password;
  const settings = Object.entries(engine === 'postgresql' ? postgresSettings(given) : mysqlSettings(given));
  url.search = String(
    new URLSearchParams(settings.filter((entry): entry is [string, string] => Boolean(entry[1]))),
  );
  return url.href;
}

type Given = ReadonlyMap<string, string>;

function postgresSettings(given: Given) {
  const wantsTls = /^(?:true)?$/i.test(given.get('ssl') ?? 'false');
  const mode = given.get('sslmode')?.toLowerCase() ?? (wantsTls ? 'verify-full' : undefined);
  const schema = given.get('currentschema');
  return {
    // node-postgres cannot try TLS and then do without, so `prefer` asks for it and `allow` does not.
    sslmode: mode === 'allow' ? undefined : mode,
    uselibpqcompat: mode && 'true',
    sslrootcert: given.get('sslrootcert'),
    sslcert: given.get('sslcert'),
    sslkey: given.get('sslkey'),
    application_name: given.get('applicationname'),
    options: [given.get('options'), schema && `-c search_path=${schema.replaceAll(' ', '\\ ')}`]
      .filter(Boolean)
      .join(' '),
  };
}

function mysqlSettings(given: Given) {
  const isOn = (name: string) => given.get(name)?.toLowerCase() === 'true';
  const legacy = isOn('verifyservercertificate')
    ? 'verify_ca'
    : isOn('usessl') || isOn('requiressl')
      ? 'required'
      : 'disabled';
  const mode = given.get('sslmode')?.toLowerCase() ?? legacy;
  if (/^(?:disabled?|false)$/.test(mode)) return {};
  const ssl = {
    rejectUnauthorized: !/^(?:required|preferred|trust)$/.test(mode),
    verifyIdentity: /identity|full|true/.test(mode),
  };
  return { ssl: JSON.stringify(ssl) };
}

function h2Equivalent(rest: string): SetupError {
  const [address = ''] = rest.split(';');
  const folder = address.replace(/^file:/i, '');
  const remedy = /^mem:/i.test(address)
    ? `use the embedded PostgreSQL in memory: "memory:", or await connect('memory:') to share it`
    : /^(?:tcp|ssl):/i.test(address)
      ? 'use a PostgreSQL or MySQL server'
      : `give the folder ${folder.replace(/^~/, homedir())}, where the embedded PostgreSQL keeps a database of its own`;
  return new SetupError('H2 runs only inside Java', remedy);
}
