// Replaces etcd's only member. The new one joins as a learner, which has no vote and so cannot cost the quorum.

import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { encode, fieldOf, fieldsIn, numberOf } from '../../../kube/protobuf.ts';
import { BatonError } from '../../../system/errors.ts';
import { acceptsConnections } from '../../../system/ports.ts';
import { bounded, lastingProblem, sleep } from '../../../system/time.ts';
import { whileAlive } from '../../members/guard.ts';
import type { Member } from '../../members/member.ts';
import type { Slot } from '../../members/slot.ts';
import { dataOf, etcdMember, etcdUnit, urlOf } from '../etcd.ts';
import { askEtcd, idAt, naming } from '../etcd-members.ts';
import { changeIn, type OtherStore } from './other-store.ts';
import type { Hold, Transfer } from './transfer.ts';

/** etcd removes a voter only when its peers have been connected for 5 s. Until then, the quorum needs both members. */
const connectedMs = 5500;

async function statusOf(slot: Slot): Promise<{ id: Buffer; leads: boolean; applied: number }> {
  const status = await askEtcd(slot, 'Maintenance/Status');
  const id = idAt(fieldOf(status, 1), 2);
  return { id, leads: idAt(status, 4).equals(id), applied: numberOf(status, 7) ?? 0 };
}

/** Only a voter answers this, and only once it has applied all that was committed. */
const readThrough = (slot: Slot, signal?: AbortSignal): Promise<Buffer> =>
  askEtcd(slot, 'KV/Range', encode({ 1: '/baton/life' }), signal);

async function persist(
  what: string,
  boundMs: number,
  signal: AbortSignal | undefined,
  work: () => Promise<unknown>,
): Promise<void> {
  const problem = await lastingProblem(() => work().then(() => undefined), boundMs, signal);
  if (problem) throw new BatonError('GateFailed', `${what}: ${problem}`);
}

/** Leaves the serving member as etcd's leader and its only member. */
async function removeOthers(serving: Slot, other: Slot, hold: Hold): Promise<void> {
  await readThrough(serving);
  const { id, leads } = await statusOf(serving);
  // A write that is under way as the leader changes can be lost, and its request would fail.
  if (!leads)
    await hold(async (held) => void (await askEtcd(other, 'Maintenance/MoveLeader', naming(id), held)));
  for (const { field, value } of fieldsIn(await askEtcd(serving, 'Cluster/MemberList')))
    if (field === 2 && !idAt(value, 1).equals(id))
      await askEtcd(serving, 'Cluster/MemberRemove', naming(idAt(value, 1)));
}

/** A learner does not answer `/health`. */
const learner: Member = {
  ...etcdMember,
  gate: { probe: ({ slot }) => statusOf(slot).then(() => undefined) },
};

function joining(serving: Slot): Member {
  return {
    ...learner,
    async prepare(next) {
      const [own, peer] = [urlOf(serving, 'etcdPeer'), urlOf(next, 'etcdPeer')];
      // A lone member works on although its port has changed, but the learner must find it.
      await askEtcd(
        serving,
        'Cluster/MemberUpdate',
        naming((await statusOf(serving)).id, encode({ 2: own })),
      );
      await askEtcd(serving, 'Cluster/MemberAdd', encode({ 1: peer, 2: 1 }));
      return etcdUnit(next, {
        'initial-cluster': `serving=${own},baton=${peer}`,
        'initial-cluster-state': 'existing',
        'snapshot-count': 1,
      });
    },
  };
}

async function catchUp(serving: Slot, next: OtherStore, signal: AbortSignal): Promise<void> {
  const look = async (alive: AbortSignal): Promise<void> => {
    const { applied } = await statusOf(serving);
    await sleep(200, alive);
    if ((await statusOf(next)).applied < applied) throw new Error('it is still behind');
  };
  await whileAlive(next, [next.spare(learner)], signal, (alive) =>
    persist(
      'the new etcd did not catch up within bounds.backup',
      serving.host.config.bounds.backup,
      alive,
      () => look(alive),
    ),
  );
}

export const newMember: Transfer = {
  leavesFormer: false,

  async run(serving, next, { signal, note }, switchOver) {
    const { bounds } = serving.host.config;
    note('adding the new etcd as a learner');
    await next.start(joining(serving), signal);
    await catchUp(serving, next, signal);
    // The learner has replayed the old member's log, which may have entries that the next minor cannot read. It has
    // also taken snapshots. Once it has started again from the last of those, it hands on a snapshot instead of that log.
    await next.stop(learner);
    await next.start(learner, signal);
    note('catching up');
    await sleep(connectedMs, signal);
    await catchUp(serving, next, signal);
    const { id } = await statusOf(next);
    await switchOver(async (held) => {
      await persist('the new etcd was not promoted', bounds.storeHold, held, () =>
        askEtcd(serving, 'Cluster/MemberPromote', naming(id), held),
      );
      // A member that has yet to apply its own promotion would ignore the call to lead.
      await persist('the new etcd does not answer', bounds.storeHold, held, () => readThrough(next, held));
      await askEtcd(serving, 'Maintenance/MoveLeader', naming(id), held);
    });
  },

  async dismiss(serving: Slot, other: OtherStore, hold: Hold) {
    const { bounds } = serving.host.config;
    // It may have a vote, and then nothing can be decided without it. If it has been removed already, it just exits.
    const voter: Member = {
      ...etcdMember,
      gate: {
        probe: async ({ slot }) =>
          (await acceptsConnections(slot.port('etcd'))) ? undefined : 'it is not listening',
      },
    };
    if (changeIn(serving.record).wasHeld && existsSync(join(dataOf(other), 'member')))
      await bounded('its start', bounds.gate, (signal) => other.start(voter, signal)).catch(() => {});
    await persist('etcd still has a second member', bounds.gate, undefined, () =>
      removeOthers(serving, other, hold),
    );
  },
};
