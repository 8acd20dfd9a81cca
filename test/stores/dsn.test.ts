import { join } from 'node:path';
import { inspect } from 'node:util';
import { expect, test } from 'vitest';
import { libpqEnvironment, readDsn } from '../../shared/control-plane/stores/dsn.ts';
import { redact } from '../../shared/system/redact.ts';
import { refusal, tempDir, thrownBy, writeFile } from '../support/basics.ts';

const fileWith = (content) => writeFile(join(tempDir(), 'dsn'), content);

test('a DSN is read without its line end, in the scheme that kine knows', () => {
  expect(readDsn(fileWith('postgresql://kine:hunter2@db/kine\r\n'))).toBe('postgres://kine:hunter2@db/kine');
});

test.each(['utf8', 'utf16le'])('a DSN is read from %s with a byte order mark', (encoding) => {
  const dsn = 'postgres://kine:hunter2@db/kine';
  expect(readDsn(fileWith(Buffer.from(`\ufeff${dsn}\r\n`, encoding)))).toBe(dsn);
});

test.each([
  ['is for another database', 'mysql://kine:hunter2@db/kine'],
  ['has a bare ^ in its password', 'postgres://kine:hunter2^@db/kine'],
  ['has two lines', 'postgres://kine:hunter2@db/a\npostgres://kine:hunter2@db/b'],
  ['has a bare # in its password', 'postgres://kine:hunter2#@db/kine'],
  ['has a bare % in its password', 'postgres://kine:hunter2%@db/kine'],
  ['has a bare / in its password', 'postgres://kine:hunter2/@db/kine'],
  ['has a NUL in its password', 'postgres://kine:hunter2%00@db/kine'],
  ['is in Latin-1', Buffer.from('postgres://kine:hunter2é@db/kine', 'latin1')],
  ['is far too large', `postgres://kine:hunter2@db/${'x'.repeat(20_000)}`],
])('a file that %s is refused, and nothing in the error quotes it', async (_, content) => {
  const path = fileWith(content);
  const error = await refusal(Promise.resolve(path).then(readDsn));
  expect(error).toMatchObject({
    code: 'BadSpec',
    message: expect.stringMatching(`${path} .*: it must hold one URL`),
  });
  expect(inspect(error, { depth: null })).not.toContain('hunter2');
});

test.each([
  ['host=db password=hunter2', 'has a DSN of key=value pairs, which kine does not read'],
  ['"postgres://kine:hunter2@db/kine"', 'has its DSN in quotes'],
  ["export DSN='postgres://kine:hunter2@db/kine'", "has a variable's name before its DSN"],
])('%s is refused with its cause, and with a form that is not hidden', (content, cause) => {
  expect(redact(thrownBy(() => readDsn(fileWith(content))).message)).toContain(
    `${cause}: it must hold one URL such as postgres://USER:PASSWORD@HOST/DATABASE`,
  );
});

test('a missing file and a directory are refused by name', () => {
  const dir = tempDir();
  expect(thrownBy(() => readDsn(`${dir}/dsn`)).message).toContain(
    `${dir}/dsn cannot be read on the host (ENOENT)`,
  );
  expect(thrownBy(() => readDsn(dir)).message).toContain(`${dir} is not one URL`);
});

test("a DSN becomes libpq's variables, decoded, and its other parameters are the server's", () => {
  expect(
    libpqEnvironment('postgres://k%40ine:p%2Fw@[::1]:5433/my%20db?sslmode=require&PATH=/x&search_path=a%20b'),
  ).toEqual({
    ...{ PGHOST: '::1', PGPORT: '5433', PGUSER: 'k@ine', PGPASSWORD: 'p/w', PGDATABASE: 'my db' },
    ...{ PGSSLMODE: 'require', PGCONNECT_TIMEOUT: '10', PGOPTIONS: '-c search_path=a\\ b -c PATH=/x' },
  });
});

test("a DSN may name a socket directory, and without a database it means kine's", () => {
  expect(libpqEnvironment('postgres:///?host=/run/postgresql')).toMatchObject({
    PGHOST: '/run/postgresql',
    PGDATABASE: 'kubernetes',
  });
});
