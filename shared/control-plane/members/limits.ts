// Which of a cluster file's `resources` apply to a member.

import { isDeepStrictEqual } from 'node:util';
import * as z from 'zod';
import type { ClusterSpec } from '../../contract/cluster.ts';
import { milliCpusIn, type Resources } from '../../contract/resources.ts';
import { bytesIn } from '../../contract/size.ts';
import { memberOf } from '../../host/record.ts';
import type { Limits } from '../../system/runner/limits.ts';
import { limitsSchema } from '../../system/runner/limits.ts';
import { readStored, writeStored } from '../../system/stored.ts';
import type { Member } from './member.ts';
import type { Slot } from './slot.ts';

const byProgram: Record<string, keyof Resources> = {
  'kube-controller-manager': 'controllerManager',
  'kube-scheduler': 'scheduler',
  kine: 'kine',
  etcd: 'store',
  postgres: 'store',
};

export function limitsOf(
  { resources }: ClusterSpec,
  { name, role }: Pick<Member, 'name' | 'role'>,
): Limits | undefined {
  // During a change of store, the second store's members have a prefix.
  const part = role === 'server' ? role : role !== 'vault' && byProgram[name.replace(/^(next|former)-/, '')];
  const { memory, cpu } = (part && resources?.[part]) || {};
  if (!memory && !cpu) return undefined;
  return { ...(memory && { memoryBytes: bytesIn(memory) }), ...(cpu && { milliCpus: milliCpusIn(cpu) }) };
}

const storedLimits = z.looseObject({ limits: limitsSchema.optional() });

/** Gives a shared member, which no roll restarts, the limits that the serving slot has for it. */
export async function alignLimits({ host, record, spec }: Slot, name: string): Promise<void> {
  const running = memberOf(record, name, undefined);
  if (!host.runner.limiter || !running) return;
  const path = host.layout.memberUnit(record.name, undefined, name);
  const [stored, limits] = [readStored(path, storedLimits.parse), limitsOf(spec, running)];
  if (!stored || isDeepStrictEqual(stored.limits, limits)) return;
  await host.runner.limiter.change(running.instance, limits);
  writeStored(path, { ...stored, limits });
}
