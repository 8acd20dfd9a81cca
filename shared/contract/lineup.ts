// Which hosts have a replica of a cluster. The lineup that counts is the one in the cluster's own store, so it is as
// consistent as the data. Every other copy gives way to one with a higher epoch.
import * as z from 'zod';
import { dnsLabel, port } from './fields.ts';

export const replicaState = z.enum([
  /** It has been admitted, and does not serve yet. */
  'joining',
  'serving',
  /** It has missed a change, and runs no server until it has caught up. Its member of etcd still votes. */
  'behind',
  /** It runs no server any more, and is about to be removed. Its member of etcd still votes. */
  'leaving',
  /** Only its front is left, which forwards to the others until a finalize. */
  'former',
]);
export type ReplicaState = z.infer<typeof replicaState>;

/** What a host offers a cluster. */
export const seat = z.object({
  host: dnsLabel,
  /** The machine's own name, with which the holder of a controller's lease begins. */
  hostname: z.string(),
  /** Where its front is reached. */
  address: z.ipv4(),
  port,
  /** Where its member of etcd is reached by the other members. */
  peerPort: port.optional(),
  /** The host's public key, from age. The cluster's keys are sent to it encrypted to that. */
  key: z.string(),
});
export type Seat = z.infer<typeof seat>;

export const replica = seat.extend({
  state: replicaState,
  /** The epoch at which it was admitted. A host that is admitted again starts without data. */
  since: z.int(),
});
export type Replica = z.infer<typeof replica>;

export const lineup = z.object({
  /** The cluster's id. */
  id: z.string(),
  /** It rises with each change. It is near the time in milliseconds, so that it also rises across a restore. */
  epoch: z.int(),
  replicas: z.array(replica),
});
export type Lineup = z.infer<typeof lineup>;

export const replicaOn = (of: Lineup | undefined, host: string | undefined): Replica | undefined =>
  of?.replicas.find((each) => each.host === host);

export const replicasIn = (of: Lineup | undefined, ...states: ReplicaState[]): Replica[] =>
  of?.replicas.filter(({ state }) => states.includes(state)) ?? [];

/** The replicas that are more than a front. */
export const fullReplicas = (of: Lineup | undefined): Replica[] =>
  replicasIn(of, 'joining', 'serving', 'behind', 'leaving');

export const frontAt = ({ address, port }: Pick<Seat, 'address' | 'port'>): string => `${address}:${port}`;

/** How many of etcd's voters must live for it to decide anything. */
export const quorumOf = (voters: number): number => Math.floor(voters / 2) + 1;

/** Baton's own etcd, as one member sees it. Members are named by their hosts. */
export const membership = z.object({
  voters: z.array(z.string()),
  learners: z.array(z.string()),
  /** Absent while this member knows of none. */
  leader: z.string().optional(),
});
export type Membership = z.infer<typeof membership>;

/** What a rebuild from one survivor keeps and gives up. */
export const rebuilding = z.object({
  /** The last revision that the survivor has. Writes that the others acknowledged after it are lost. */
  revision: z.number(),
  /** The last time that the survivor's data shows a controller at work, if it shows one. */
  lastWriteAt: z.string().optional(),
  /** The hosts that lose their replicas. */
  dropped: z.array(z.string()),
  /** Where the survivor's data is kept as it was. A dry run has none. */
  backup: z.string().optional(),
});
export type Rebuilding = z.infer<typeof rebuilding>;
