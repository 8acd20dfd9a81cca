import { busAddress } from '../../bus/address.ts';
import { Bus } from '../../bus/connection.ts';
import { BatonError, messageOf } from '../../system/errors.ts';
import { readsOnlyFormat1 } from '../downgrade.ts';
import type { Journal } from './journal.ts';

/** Each is CLUSTER.ID. The scheduler stores no more of them once a rollback has begun. */
async function storedOperations({ layout, record }: Journal): Promise<string[]> {
  const bus = await Bus.connect(busAddress(layout, 'scheduler', record.environment), 'rollback');
  try {
    const bucket = await bus.jetStream().views.kv('BATON_ROLLS', { bindOnly: true });
    const keys: string[] = [];
    for await (const key of await bucket.keys()) keys.push(key);
    return keys;
  } finally {
    await bus.close();
  }
}

/** Runs a rollback's `preflight`. For a release of format 1, it also refuses operations which that could not read. */
export async function checkRollback(
  journal: Journal,
  version: string,
  preflight: () => Promise<void>,
): Promise<void> {
  const { installedVersion, role } = journal.record;
  if (version === installedVersion || !readsOnlyFormat1(journal.path('releases', version)))
    return preflight();
  await preflight().catch((cause) => {
    journal.signal.throwIfAborted();
    throw new BatonError(
      'SelfCheckFailed',
      `${version} cannot read this host's state, so nothing was changed. If it objects to a setting below, that setting is newer ` +
        `than ${version} and nothing is damaged: apply the cluster's file without it, and try again. ${messageOf(cause)}`,
      { cause },
    );
  });
  const [first, ...more] = role === 'host' ? [] : await storedOperations(journal);
  if (!first) return;
  const [cluster, id] = first.split('.');
  throw new BatonError(
    'Busy',
    `${version} cannot read operation ${id} of ${cluster}${more.length > 0 ? ` and ${more.length} more` : ''}, so nothing was changed: ` +
      `wait until no cluster has one, or end it with \`baton abort ${cluster}\``,
  );
}
