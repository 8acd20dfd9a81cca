// Copies a store's whole history into another, catches up, and compares the two.

import { once } from 'node:events';
import { messageOf } from '../../../system/errors.ts';
import { makePrivateDir } from '../../../system/files.ts';
import { loopback } from '../../../system/ports.ts';
import { dumpVault, loadVault } from '../../addons/vault/database.ts';
import { dormantPostgres, hasPostgres, hasVaultData } from '../../addons/vault/kept.ts';
import { vault } from '../../addons/vault/member.ts';
import type { Member } from '../../members/member.ts';
import type { Slot } from '../../members/slot.ts';
import { ensureMember, recorded } from '../../members/start.ts';
import { stopMember } from '../../members/stop.ts';
import { type Call, callsOn, connectToStore, withStore } from '../grpc.ts';
import { History, revisionsIn } from '../history.ts';
import { initialisePostgres, postgres } from '../postgres.ts';
import { etcdSink } from './copy-to-etcd.ts';
import { kineSink } from './copy-to-kine.ts';
import { changeIn, type OtherStore } from './other-store.ts';
import type { Transfer } from './transfer.ts';
import { clearNext, clearUnused } from './users-database.ts';

/** The clients are held after a round that was this short, or else after the last. */
const rounds = { shortMs: 300, most: 8 };

const urlOf = (slot: Slot): string => `https://${loopback}:${slot.port(slot.spec.store.kind)}`;

async function stopIfRunning(slot: Slot, member: Member): Promise<void> {
  const running = recorded(slot, member);
  if (running) await stopMember(slot.cluster, running);
}

/** The vault's data is small, and it has no second slot. Upkeep starts it again when the change has ended. */
async function moveVault(serving: Slot, next: OtherStore, signal: AbortSignal): Promise<void> {
  const [dormant] = dormantPostgres(serving);
  if (dormant) await ensureMember(serving, dormant, signal);
  if (await hasVaultData(serving)) {
    await stopIfRunning(serving, vault);
    makePrivateDir(next.scratch);
    await dumpVault(serving, next.scratch, signal);
    await loadVault(next, next.scratch, signal);
  }
  if (dormant) await stopIfRunning(serving, dormant);
}

/** Throws unless the next store has each key of the old one, and no other, at the same revision or else at a new one. */
async function compare(old: Call, next: OtherStore, revision: number, signal: AbortSignal): Promise<void> {
  const [wanted, found] = await Promise.all([
    revisionsIn(old, signal, revision),
    withStore(next, urlOf(next), (call) => revisionsIn(call, signal)),
  ]);
  const differs = (key: string): boolean =>
    wanted.get(key) !== found.get(key) && !(wanted.has(key) && (found.get(key) ?? 0) > revision);
  // kine writes this key as it starts, if it is missing.
  const odd = [...wanted.keys(), ...found.keys()].find((key) => key !== '/registry/health' && differs(key));
  if (odd) throw new Error(`the copy differs from the store at ${odd}`);
}

export const copy: Transfer = {
  leavesFormer: true,

  async run(serving, next, { signal, note }, switchOver) {
    if (hasPostgres(next)) {
      note('starting the new Postgres');
      await initialisePostgres(next, signal);
      await next.start(postgres, signal);
    }
    await clearNext(next);
    const sink = await (next.spec.store.kind === 'kine' ? kineSink(next, signal) : etcdSink(next));
    const session = connectToStore(serving, urlOf(serving));
    try {
      await once(session, 'connect', { signal });
      const history = new History(session, serving.spec.store.kind === 'kine');
      note('copying the data');
      await history.catchUp(sink.take, signal);
      await sink.getReady?.();
      if (hasPostgres(next)) await moveVault(serving, next, signal);
      else if (await hasVaultData(serving))
        serving.cluster.updateRoll(({ findings }) => {
          findings.warnings = [
            'the data of the vault that was taken out of the stack stays in the former store, and `baton finalize` deletes it',
          ];
        });
      note('catching up');
      for (
        let round = 1, tookMs = rounds.shortMs;
        tookMs >= rounds.shortMs && round <= rounds.most;
        round++
      ) {
        const began = performance.now();
        await history.catchUp(sink.take, signal);
        tookMs = performance.now() - began;
      }
      await switchOver(async (held) => {
        await history.catchUp(sink.take, held);
        await sink.finish(history, held);
        await compare(callsOn(session), next, history.reached, held);
      });
    } finally {
      session.destroy();
      sink.close?.();
    }
  },

  async dismiss({ record, host }, other) {
    if (changeIn(record).isCommitted) return;
    // The user's Postgres may be gone for good, and that must not keep the change from ending.
    await clearUnused(other).catch((error) =>
      host.log.warn(
        { cluster: record.name },
        `the copy in ${other.spec.store.dsnFile} is left there: ${messageOf(error)}`,
      ),
    );
  },
};
