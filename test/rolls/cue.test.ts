import { once } from 'node:events';
import { closeSync, openSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { expect, onTestFinished, test } from 'vitest';
import { Cue } from '../../shared/control-plane/members/cue.ts';
import { within } from '../../shared/system/time.ts';
import { eventually, modeOf, startProcess, tempDir, writeFile } from '../support/basics.ts';

async function placeCue() {
  const path = writeFile(join(tempDir(), 'kubeconfig'), 'the content');
  const cue = await Cue.place(path, new AbortController().signal);
  onTestFinished(() => cue.close());
  return { path, cue };
}

async function startReader({ path, cue }) {
  const reader = await startProcess('cat', [path]);
  await eventually(() => expect(cue.reached()).toBe(true));
  return reader;
}

function expectPlainFile(path) {
  expect(statSync(path).isFile()).toBe(true);
  expect(readFileSync(path, 'utf8')).toBe('the content');
}

test('a program waits at the file until its cue, and then reads all of it', async () => {
  const { path, cue } = await placeCue();
  expect(cue.reached()).toBe(false);
  expect(modeOf(path)).toBe(0o600);
  const output = text((await startReader({ path, cue })).stdout);
  expect(await within(output, 100)).toBeUndefined();
  cue.give();
  expect(await output).toBe('the content');
  expectPlainFile(path);
});

test('a cue that is given before the program gets there leaves it a plain file', async () => {
  const { path, cue } = await placeCue();
  cue.give();
  expectPlainFile(path);
});

test('a cue can be given to a program that died waiting', async () => {
  const { path, cue } = await placeCue();
  const reader = await startReader({ path, cue });
  reader.kill('SIGKILL');
  await once(reader, 'exit');
  cue.give();
  expectPlainFile(path);
});

test('a program that looked the path up before the cue, and opens it after, reads all of it', async () => {
  const { path, cue } = await placeCue();
  // O_PATH does the first half of an open, and the link in /proc the second.
  const lookedUp = openSync(path, 0o10000000);
  onTestFinished(() => closeSync(lookedUp));
  cue.give();
  const reader = await startProcess('cat', [`/proc/${process.pid}/fd/${lookedUp}`]);
  expect(await text(reader.stdout)).toBe('the content');
});

test('a second reader takes nothing from the program that waits', async () => {
  const { path, cue } = await placeCue();
  const first = text((await startReader({ path, cue })).stdout);
  const second = text((await startProcess('cat', [path])).stdout);
  expect(await second).toBe('the content');
  cue.give();
  expect(await first).toBe('the content');
});
