// Which of a cluster file's `resources` apply to a member.
import type { ClusterSpec } from '../../contract/cluster.ts';
import { milliCpusIn, type Resources } from '../../contract/resources.ts';
import { bytesIn } from '../../contract/size.ts';
import type { Limits } from '../../system/runner/limits.ts';
import type { Member } from './member.ts';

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
