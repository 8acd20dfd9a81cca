import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { identify, isAlive } from '../../shared/system/procfs.ts';
import { processRunner as runner } from '../../shared/system/runner/process.ts';
import { eventually, modeOf, startProcess, tempDir } from '../support/basics.ts';

const shell = (script, rest = {}) => ({ program: '/bin/sh', args: ['-c', script], ...rest });

class Member {
  logPath = join(tempDir(), 'logs', 'member.log');

  get log() {
    return readFileSync(this.logPath, 'utf8');
  }

  async start(unit, remember = () => {}) {
    await runner.start(unit, this.logPath, (instance) => {
      this.instance = instance;
      onTestFinished(() => runner.signal(instance, 'SIGKILL'));
      remember();
    });
    return this;
  }

  /** Its log, once it has exited by itself. */
  async output() {
    await eventually(() => expect(runner.isRunning(this.instance)).toBe(false));
    return this.log;
  }
}

test('the program runs under the pid that was remembered, with both outputs in a private log', async () => {
  const member = await new Member().start(shell('echo $$; echo complaint >&2'));
  expect(await member.output()).toBe(`${member.instance.pid}\ncomplaint\n`);
  expect(modeOf(member.logPath)).toBe(0o600);
});

test('a program that could not be recorded never runs', async () => {
  const member = new Member();
  const starting = member.start(shell('echo ran'), () => {
    throw new Error('the disk is full');
  });
  await expect(starting).rejects.toThrow('the disk is full');
  expect(await member.output()).toBe('');
});

test('arguments arrive as they are, unread by any shell', async () => {
  const member = await new Member().start({ program: 'printf', args: ['[%s]', 'a b', '$HOME', '*', ''] });
  expect(await member.output()).toBe('[a b][$HOME][*][]');
});

test("a member gets its unit's environment, and not Baton's", async () => {
  vi.stubEnv('NATS_PASSWORD', 'hunter2');
  onTestFinished(() => void vi.unstubAllEnvs());
  const member = await new Member().start(shell('echo "$OWN,$NATS_PASSWORD"', { env: { OWN: 'mine' } }));
  expect(await member.output()).toBe('mine,\n');
});

test('each run begins a log of its own', async () => {
  const member = await new Member().start(shell('echo first'));
  await member.output();
  await member.start(shell('echo second'));
  expect(await member.output()).toBe('second\n');
  expect(readFileSync(`${member.logPath}.1`, 'utf8')).toBe('first\n');
});

test('a member that stops when told is not killed', async () => {
  const { instance } = await new Member().start({ program: 'sleep', args: ['600'] });
  runner.signal(instance, 'SIGTERM');
  expect(await runner.awaitExit(instance, 20_000)).toEqual({ killed: false });
  expect(runner.isRunning(instance)).toBe(false);
});

test('a member that will not stop is killed after its grace, along with what it started', async () => {
  const member = await new Member().start(shell('trap "" TERM; sleep 600 & echo $!; wait'));
  await eventually(() => expect(member.log).toMatch(/^\d+\n$/));
  const offspring = identify(Number(member.log));
  onTestFinished(() => runner.signal(offspring, 'SIGKILL'));

  const signalledAt = performance.now();
  runner.signal(member.instance, 'SIGTERM');
  expect(await runner.awaitExit(member.instance, 100)).toEqual({ killed: true });
  expect(performance.now() - signalledAt).toBeGreaterThanOrEqual(100);
  expect(runner.isRunning(member.instance)).toBe(false);
  await eventually(() => expect(isAlive(offspring)).toBe(false));
});

test.each([
  ['in the same boot', { startTicks: 1 }],
  ['after a reboot', { bootId: 'an earlier boot' }],
])("a process that got a member's pid %s is not taken for it, or signalled", async (_, earlier) => {
  const stranger = await startProcess('cat', []);
  const exit = once(stranger, 'exit');
  const instance = { ...identify(stranger.pid), ...earlier };
  expect(runner.isRunning(instance)).toBe(false);
  runner.signal(instance, 'SIGKILL');
  expect(await runner.awaitExit(instance, 0)).toEqual({ killed: false });
  stranger.stdin.end();
  expect(await exit).toEqual([0, null]);
});
