// slot-placer's commands for a cluster with several hosts. Each can be repeated.

import * as z from 'zod';
import { clusterSpec } from './cluster-file.ts';
import { dnsLabel, minor, port, version } from './fields.ts';
import { oldKeyUse } from './keys.ts';
import { lineup, membership, rebuilding, seat } from './lineup.ts';
import type { Verbs } from './verbs.ts';

const nothing = z.object({});
const named = z.object({ cluster: dnsLabel });

/**
 * A change of the lineup names the epoch that it was decided on, which is 0 for a cluster that has none yet. If the
 * store has another, and the change has not been made already, the answer is `Fenced`.
 */
const amendment = named.extend({ epoch: z.int() });

/** A replica's keys and settings, encrypted to the host that is to get them. */
const parcel = z.string();

/** One replica, as it is at this moment. */
export const replicaReport = z.object({
  /** From the store if that answers, and else from the record. */
  lineup: lineup.optional(),
  /** Why its server does not serve, if it does not. */
  problem: z.string().optional(),
  /** Whether its store has just answered a consistent read. For Baton's own etcd, it then is a voter within a quorum. */
  hasStore: z.boolean(),
  /** Whether a member of Baton's own etcd runs here. A learner answers no question about the others. */
  runsEtcd: z.boolean(),
  /** For Baton's own etcd, if this member answers. */
  etcd: membership.extend({ version: z.string(), quotaBytes: z.number() }).optional(),
  version,
  /** Equal on two replicas if they run the same versions, settings and keys. */
  essence: z.string(),
  /** When a roll last changed that, here or on the replica that it was taken from. */
  changedAt: z.string().optional(),
  /** Equal on two replicas if they have the same fields that need no roll. */
  policy: z.string(),
  /** Equal on two replicas if they know of the same credentials and revocations. */
  credentials: z.string(),
  oldKeyUse: oldKeyUse.optional(),
  /** Whether one of its controllers leads. */
  leads: z.boolean(),
  /** The roll that is under way on it. */
  roll: z.string().optional(),
});
export type ReplicaReport = z.infer<typeof replicaReport>;

export const replicaVerbs = {
  /** Throws `UnknownCluster` or `Moved` if the host has no replica, and `ClusterDeleted` if it is stopped. */
  examine: { input: named, output: replicaReport },

  /**
   * Refuses a cluster of which this host could not run a replica, and fetches the programs. A host that has one gives
   * the seat that it has, or would have. `id` and `port` are the cluster's, if it exists. For some seconds the host
   * then answers on the seat's ports, so that `reach` can try them.
   */
  offer: {
    /** With `minor`, its newest patch takes the place of the spec's version. */
    input: z.object({
      spec: clusterSpec,
      minor: minor.optional(),
      id: z.string().optional(),
      port: port.optional(),
    }),
    output: seat,
  },
  /** Gives the ports of the seats that this host cannot connect to, each as `ADDRESS:PORT` with the reason. */
  reach: { input: z.object({ seats: z.array(seat) }), output: z.array(z.string()) },

  /**
   * To a replica that serves: enters a host as `joining`, and as a learner of etcd. For a cluster without a lineup,
   * `own` is the seat that this replica has offered.
   */
  admit: { input: amendment.extend({ seat, own: seat.optional() }), output: lineup },
  /** To a replica that serves: its keys and settings for a host of the lineup. */
  pack: { input: named.extend({ to: dnsLabel }), output: z.object({ parcel }) },
  /** To a host that is `joining` or `behind`: takes the parcel's keys and settings, and starts its member of etcd. */
  join: { input: named.extend({ parcel }), output: nothing },
  /** To a replica that serves: waits until the host's learner has caught up, and gives it a vote. */
  promote: { input: named.extend({ host: dnsLabel }), output: nothing },
  /** After `join` and `promote`: starts the server and the controllers, and enters the replica as `serving`. */
  serve: { input: named, output: lineup },

  /** To any replica whose store answers: enters a host that cannot be told of a change as `behind`. */
  markBehind: { input: amendment.extend({ host: dnsLabel }), output: lineup },
  /**
   * To the replica that is to go: enters it as `leaving`, hands its clients, its leases and etcd's leadership to the
   * others, and stops its server.
   */
  leave: { input: amendment, output: lineup },
  /**
   * To a replica that stays: removes the host's member from etcd. With `keepsFront` the host becomes `former`, and
   * without, it leaves the lineup, as a `former` one does when it is released.
   */
  expel: { input: amendment.extend({ host: dnsLabel, keepsFront: z.boolean() }), output: lineup },
  /** Tells a host of a lineup, and returns when the host has acted on it. An older lineup is ignored. */
  follow: { input: named.extend({ lineup }), output: nothing },

  /** Takes the credentials and revocations of a parcel. When it returns, the front heeds them. */
  receive: { input: named.extend({ parcel }), output: nothing },
  /** Starts the replica's member of etcd again, with another version or quota. The other replicas serve meanwhile. */
  renewStore: {
    input: named.extend({ version: z.string().optional(), storeQuota: clusterSpec.shape.storeQuota }),
    output: nothing,
  },
  /** Makes this replica's data the whole cluster. It is refused while its etcd has a quorum. */
  rebuild: { input: named.extend({ call: z.string(), dryRun: z.boolean() }), output: rebuilding },
} satisfies Verbs;
