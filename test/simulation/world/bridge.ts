// The store's bridge, as far as it decides where a server's calls go.

import { later, processWith, world } from './kernel.ts';

export function actAsBridge(bridge, layout) {
  const path = layout.record('prod');
  const read = () => JSON.parse(world.host.disk.require(path).text);

  function release() {
    const records = world.host.disk.require(layout.records);
    records.flushed = new Map(records.entries);
    Object.assign(bridge, { holder: undefined, dials: read().slots[bridge.slot].ports.store });
  }

  function look() {
    if (!bridge.holder) return;
    if (!processWith(bridge.holder.pid).alive || !read().storeChange?.heldBy) release();
    later(100, bridge, look);
  }

  bridge.obey = (order) => {
    if (order === 'Release') return release();
    bridge.holder = read().storeChange?.heldBy;
    later(100, bridge, look);
  };
  release();
  bridge.obey('Hold');
}
