// Put in place of the bridge, and of the copying of a store. A store's data is the count of its writes.

import { storeMembers } from '../../../shared/control-plane/stack.ts';
import { storeDirOf } from '../../../shared/host/record/store-dirs.ts';
import { effect, pass, world } from '../world/kernel.ts';
import { pathOf, simulatedMember } from './kubernetes.ts';

export const bridge = simulatedMember('store-bridge', 'store', 'store', () => true);

export const bridgePrograms = async () => ({
  [bridge.name]: { path: pathOf('v1.0.0', bridge.name), version: 'v1.0.0', digest: '' },
});

export async function tellBridge(slot, order) {
  effect(`tells the bridge to ${order}`);
  await pass(world.random.between(0, 3));
  const listener = world.host.listeners.get(slot.port(bridge.name));
  if (!listener || listener.pausedUntil > world.now) throw new Error('the bridge does not answer');
  listener.obey(order);
}

export const checkNextStore = async () => {};
export const markAsLeft = async () => {};

export const transferBetween = () => ({
  leavesFormer: true,
  async run(serving, next, { signal }, switchOver) {
    const [database, store] = storeMembers(next.config);
    async function catchUp() {
      const { writes } = world.host;
      effect('copies the store');
      writes.set(storeDirOf(next.record, 'database'), writes.get(storeDirOf(serving.record, 'database')));
      await pass(world.random.between(10, 300));
      if (world.random.chance(0.03)) throw new Error('the copy failed');
    }
    await next.start(database, signal);
    await catchUp();
    await switchOver(async (held) => {
      await catchUp();
      await next.start(store, held);
    });
  },
  async dismiss() {},
});
