// What a host has, and what the limits of its clusters have been promised. A member without a limit counts as nothing.
import * as z from 'zod';
import { milliCpusIn, type Resources } from './resources.ts';
import { bytesIn } from './size.ts';

const amount = z.object({
  memoryBytes: z.number().describe('The memory, in bytes.'),
  milliCpus: z.number().describe('The CPU, in thousandths of a core.'),
});
export type Amount = z.infer<typeof amount>;

export const capacity = z.object({
  total: amount.describe('What the host has.'),
  promised: amount.describe("The sum of its clusters' limits, with `secondSlot`."),
  secondSlot: amount.describe('What is kept for a roll: the limits of the largest slot.'),
  cannotLimit: z
    .object({
      memory: z.string().optional().describe('The reason for memory.'),
      cpu: z.string().optional().describe('The reason for CPU.'),
    })
    .optional()
    .describe('Why the host cannot enforce a kind of limit, if it cannot.'),
});
export type Capacity = z.infer<typeof capacity>;

const each = (of: (kind: keyof Amount) => number): Amount => ({
  memoryBytes: of('memoryBytes'),
  milliCpus: of('milliCpus'),
});

const sum = (all: Amount[]): Amount => each((kind) => all.reduce((total, one) => total + one[kind], 0));

function limitsIn(resources: Resources = {}): Amount {
  return sum(
    Object.values(resources).map((limits) => ({
      memoryBytes: limits?.memory ? bytesIn(limits.memory) : 0,
      milliCpus: limits?.cpu ? milliCpusIn(limits.cpu) : 0,
    })),
  );
}

/** The host with one more cluster. Its members count once, and the room for a second slot grows to fit its slot. */
export function withCluster(host: Capacity, resources: Resources | undefined): Capacity {
  const [whole, slot] = [limitsIn(resources), limitsIn({ ...resources, store: undefined })];
  const secondSlot = each((kind) => Math.max(host.secondSlot[kind], slot[kind]));
  const promised = each(
    (kind) => host.promised[kind] + whole[kind] + secondSlot[kind] - host.secondSlot[kind],
  );
  return { ...host, promised, secondSlot };
}

export function capacityOf(total: Amount, clusters: (Resources | undefined)[]): Capacity {
  return clusters.reduce(withCluster, { total, promised: sum([]), secondSlot: sum([]) });
}

const kinds = [
  { name: 'memory', key: 'memoryBytes', show: (bytes: number) => `${Math.floor(bytes / 2 ** 20)}Mi` },
  { name: 'cpu', key: 'milliCpus', show: (milli: number) => `${milli}m` },
] as const;

/**
 * Why a host cannot promise `resources`, as the rest of a sentence that begins with the host's name. A cluster that has
 * been promised some `before` may keep or lower them, even on a host that has shrunk.
 */
export function shortfall(
  host: Capacity,
  resources: Resources | undefined,
  before?: Resources,
): string | undefined {
  const [wanted, had] = [withCluster(host, resources).promised, withCluster(host, before).promised];
  for (const { name, key, show } of kinds.filter(({ key }) => limitsIn(resources)[key] > 0)) {
    if (host.cannotLimit?.[name]) return `cannot limit ${name}, since ${host.cannotLimit[name]}`;
    const [left, needed] = [host.total[key] - host.promised[key], wanted[key] - host.promised[key]];
    if (needed > left && wanted[key] > had[key])
      return `has ${show(Math.max(0, left))} of ${name} left to promise, and the limits need ${show(needed)}, with room for a second slot: lower them, or use another host`;
  }
  return undefined;
}
