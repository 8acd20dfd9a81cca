// The one place that reads a DSN. kine makes a few changes to it, and its driver, pgx, then reads it as libpq would.
import { existsSync, readFileSync, statSync } from 'node:fs';
import { decodeText, unreadable } from '../../contract/text.ts';
import { BatonError } from '../../system/errors.ts';
import { conceal, dsnForm } from '../../system/redact.ts';

const largestFile = 16 * 1024;

export interface Dsn {
  /** In the order in which they are tried. A host that begins with a slash is a socket's directory. */
  servers: { host: string; port: string }[];
  /** By libpq's names, such as `dbname` and `sslmode`. */
  settings: Record<string, string>;
}

/** The settings that the driver acts on itself, with libpq's variable for each. All others go to the server. */
const variables = new Map(
  Object.entries({
    user: 'PGUSER',
    password: 'PGPASSWORD',
    dbname: 'PGDATABASE',
    passfile: 'PGPASSFILE',
    options: 'PGOPTIONS',
    connect_timeout: 'PGCONNECT_TIMEOUT',
    sslmode: 'PGSSLMODE',
    sslcert: 'PGSSLCERT',
    sslkey: 'PGSSLKEY',
    sslcertmode: 'PGSSLCERTMODE',
    sslrootcert: 'PGSSLROOTCERT',
    sslnegotiation: 'PGSSLNEGOTIATION',
    sslsni: 'PGSSLSNI',
    krbsrvname: 'PGKRBSRVNAME',
    service: 'PGSERVICE',
    servicefile: 'PGSERVICEFILE',
    channel_binding: 'PGCHANNELBINDING',
    require_auth: 'PGREQUIREAUTH',
    target_session_attrs: 'PGTARGETSESSIONATTRS',
  }),
);
const driverOnly =
  /^(sslpassword|krbspn|m(in|ax)_protocol_version|(statement|description)_cache_capacity|default_query_exec_mode)$/;

const defaultHost = (): string => ['/var/run/postgresql', '/tmp'].find(existsSync) ?? 'localhost';

function serversIn(hosts: string, ports: string): Dsn['servers'] {
  const [named, numbered] = [hosts.split(','), ports.split(',')];
  if (numbered.length > 1 && numbered.length !== named.length) throw new RangeError('ports and hosts differ');
  return named.map((host, at) => ({
    host: host || defaultHost(),
    port: (numbered[at] ?? numbered[0]) || '5432',
  }));
}

export function parseDsn(text: string): Dsn {
  // A URL has one host, and a DSN may have several.
  const [, start = '', hosts = '', rest = ''] = /^(\w+:\/\/(?:[^/?]*@)?)([^/?]*)(.*)$/.exec(text) ?? [];
  const url = new URL(`${start}host${rest}`);
  const listed = hosts.split(',').map((each) => new URL(`postgres://${each.replace(/^:/, '*:')}`));
  const given = new Map([
    ['host', listed.map(({ hostname }) => hostname.replace(/^[[*]|\]$/g, '')).join()],
    ['port', listed.map(({ port }) => port).join()],
    ['user', decodeURIComponent(url.username)],
    ['password', decodeURIComponent(url.password)],
    ['dbname', decodeURIComponent(url.pathname.slice(1)).toLowerCase() || 'kubernetes'],
  ]);
  // kine keeps the first value of a parameter that is given twice.
  for (const [key, value] of [...url.searchParams].reverse())
    given.set(key === 'database' ? 'dbname' : key, value);
  if (given.get('ssl') === 'true' && given.delete('ssl') && !given.has('sslmode'))
    given.set('sslmode', 'require');

  const { host = '', port = '', ...others } = Object.fromEntries([...given].filter(([, value]) => value));
  const entries = Object.entries(others);
  const forServer = entries
    .filter(([key]) => !variables.has(key) && !driverOnly.test(key))
    .map(([key, value]) => `-c ${`${key}=${value}`.replace(/[\\\s]/g, '\\$&')}`);
  const options = [others.options ?? [], forServer].flat().join(' ');
  return {
    servers: serversIn(host, port),
    settings: {
      ...Object.fromEntries(entries.filter(([key]) => variables.has(key) || key === 'sslpassword')),
      ...(options && { options }),
    },
  };
}

/** Why kine would not take the text, in words that quote none of it. */
function faultIn(text: string): string | undefined {
  if (/^(["']).*\1$/s.test(text)) return 'has its DSN in quotes';
  if (/^(export )?\w+=["']?postgres/.test(text)) return "has a variable's name before its DSN";
  if (/^\w+ *=/.test(text)) return 'has a DSN of key=value pairs, which kine does not read';
  if (!/^postgres(ql)?:\/\/\S+$/.test(text)) return 'is not one URL of a Postgres';
  const special = 'has a special character that is not percent-encoded, or a bad address';
  // No environment can hold a NUL, and Node's refusal of one quotes the value.
  if (/[\0#]|%00|%(?![0-9a-f]{2})|\?.*;/i.test(text) || text.includes(unreadable)) return special;
  if (/[^-\w.~!$&'()*+,;=:%@]/.test(/\/\/([^/?]*)@/.exec(text)?.[1] ?? '')) return special;
  try {
    passwordsIn(text).forEach(conceal);
    return undefined;
  } catch {
    return special;
  }
}

/** The DSN in a user's file. No error quotes the file, which holds a password. */
export function readDsn(path: string): string {
  const refuse = (why: string): BatonError => new BatonError('BadSpec', `store.dsnFile: ${path} ${why}`);
  let text: string;
  try {
    const stats = statSync(path);
    text = stats.isFile() && stats.size <= largestFile ? decodeText(readFileSync(path)).text.trim() : '';
  } catch (error) {
    throw refuse(`cannot be read on the host (${(error as NodeJS.ErrnoException).code})`);
  }
  const fault = faultIn(text);
  if (fault) throw refuse(`${fault}: it must hold one URL such as ${dsnForm}`);
  return text.replace(/^postgresql:/, 'postgres:');
}

/** The passwords as they are, and as the DSN spells the first. */
export function passwordsIn(dsn: string): (string | undefined)[] {
  const { password, sslpassword } = parseDsn(dsn).settings;
  return [password, sslpassword, /\/\/[^/?:]*:([^/?]*)@/.exec(dsn)?.[1]];
}

/** A DSN as libpq's environment, which unlike an argument is hidden from other users. */
export function libpqEnvironment(dsn: string): Record<string, string> {
  const { servers, settings } = parseDsn(dsn);
  const known = [...variables].flatMap(([key, name]) => (settings[key] ? [[name, settings[key]]] : []));
  return {
    PGCONNECT_TIMEOUT: '10',
    PGHOST: servers.map(({ host }) => host).join(),
    PGPORT: servers.map(({ port }) => port).join(),
    ...Object.fromEntries(known),
  };
}
