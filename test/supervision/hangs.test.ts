// @module-tag real

import { spawn } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { identify, isAlive } from '../../shared/system/procfs.ts';
import { signalProcess } from '../../shared/system/signals.ts';
import { hungAfterMs, untilHung } from '../../shared/system/vigil.ts';
import { addNotes, eventually, notesIn, smallStack } from '../support/cluster.ts';
import { Installation } from '../support/installation.ts';

describe('on a host', () => {
  const baton = new Installation();
  baton.upFlags = [];

  beforeAll(async () => {
    await baton.up();
    await baton.apply({ name: 'sql', store: { kind: 'kine' }, stack: [...smallStack, 'scheduler'] });
    await baton.apply({ name: 'raft', stack: smallStack });
    for (const cluster of ['sql', 'raft']) await addNotes(baton, cluster, 'kept');
  });
  afterAll(() => baton.destroy());

  const find = (name) =>
    name.includes('/') ? baton.member(...name.split('/'))?.instance : baton.processes(name)[0];

  it.each([
    {
      hung: ['raft/kube-apiserver', 'sql/kube-scheduler', 'roll-scheduler', 'terminator-sql'],
      spared: ['raft/etcd'],
    },
    {
      hung: ['raft/etcd', 'sql/kine', 'relay'],
      spared: ['raft/kube-apiserver', 'sql/postgres', 'terminator-raft'],
    },
    { hung: ['sql/postgres', 'front-agent'], spared: ['sql/kine', 'sql/kube-apiserver', 'relay'] },
    { hung: ['slot-placer', 'tenant-watcher', 'host-authority'], spared: ['raft/kube-apiserver'] },
  ])('$hung are replaced within 45 s, and those that wait for them are not', async ({ hung, spared }) => {
    const [stopped, others] = [hung.map(find), spared.map(find)];
    for (const each of stopped) signalProcess(each, 'SIGSTOP');
    const notReplaced = () =>
      hung.filter((name, at) => isAlive(stopped[at]) || (find(name) ?? stopped[at]).pid === stopped[at].pid);
    await expect.poll(notReplaced, { timeout: 45_000 }).toEqual([]);

    for (const cluster of ['sql', 'raft'])
      await eventually(async () => {
        expect(await baton.status(cluster)).toMatchObject({ ready: true });
        expect(await notesIn(baton, cluster)).toEqual(['kept']);
      });
    expect(others.filter((each) => !isAlive(each))).toEqual([]);
  });
});

it('a process that is silent because it gets no CPU is left alone, and one that sleeps is not', async () => {
  const [, cpu] = /Cpus_allowed_list:\s+(\d+)/.exec(readFileSync('/proc/self/status', 'utf8'));
  function start(...command) {
    const child = spawn('taskset', ['-c', cpu, ...command], { stdio: 'ignore' });
    onTestFinished(() => child.kill('SIGKILL'));
    return identify(child.pid);
  }
  const spin = ['sh', '-c', 'while :; do :; done'];
  start(...spin);
  const [starved, asleep] = [start('nice', '-19', ...spin), start('sleep', '600')];
  const silence = () => new Promise(() => {});
  const signal = AbortSignal.timeout(1.5 * hungAfterMs);
  expect(await Promise.all([starved, asleep].map((id) => untilHung(id, silence, signal)))).toEqual([
    false,
    true,
  ]);
});
