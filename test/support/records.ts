import { readFileSync, writeFileSync } from 'node:fs';

export const hoursAgo = (hours) => new Date(Date.now() - hours * 3.6e6).toISOString();

/** Changes a record behind slot-placer's back, as the passing of time or an earlier release would have. */
export async function editRecord(baton, cluster, change) {
  await baton.kill('slot-placer');
  const path = baton.layout.record(cluster);
  const record = JSON.parse(readFileSync(path, 'utf8'));
  await change(record);
  writeFileSync(path, JSON.stringify(record));
  await baton.up();
}

/** Stops everything, lets `meanwhile` change the disk, and boots the host. */
export async function reboot(baton, meanwhile = () => {}) {
  await baton.json('down');
  await meanwhile();
  await baton.up();
}
