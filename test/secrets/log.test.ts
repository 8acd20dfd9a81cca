import { closeSync, openSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { createLogger } from '../../shared/system/log.ts';
import { tempDir } from '../support/basics.ts';

const linesOf = (path) =>
  readFileSync(path, 'utf8')
    .trimEnd()
    .split('\n')
    .map((line) => JSON.parse(line));

test('a message, a field, an error and its cause are redacted, and the line stays JSON', () => {
  const path = join(tempDir(), 'log');
  const fd = openSync(path, 'a');
  onTestFinished(() => closeSync(fd));
  const err = new Error('dial postgres://kine:hunter2@db', { cause: new Error('with token=hunter2') });
  createLogger('test', fd).error(
    { err: Object.assign(err, { code: 'EIO', stdout: 'hunter2' }), deep: { words: ['password=hunter2'] } },
    'at nats://baton:hunter2@bus',
  );
  expect(readFileSync(path, 'utf8')).not.toContain('hunter2');
  expect(linesOf(path)).toMatchObject([
    {
      msg: 'at nats://<credentials>@bus',
      deep: { words: ['password=<hidden>'] },
      err: { code: 'EIO', stack: expect.stringContaining('with token=<hidden>') },
    },
  ]);
});

test('on a full disk lines are dropped, not kept, and the log says how many once there is room', () => {
  const path = join(tempDir(), 'log');
  const fd = openSync('/dev/full', 'a');
  const log = createLogger('test', fd);
  for (let count = 0; count < 100; count++) log.error('lost');
  closeSync(fd);
  // The lowest free descriptor is the one just closed.
  expect(openSync(path, 'a')).toBe(fd);
  onTestFinished(() => closeSync(fd));
  log.info('kept');
  expect(linesOf(path).map(({ msg }) => msg)).toEqual(['100 lines could not be written', 'kept']);
});
