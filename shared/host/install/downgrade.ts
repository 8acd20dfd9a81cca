import { busAddress } from '../../bus/address.ts';
import { Bus } from '../../bus/connection.ts';
import { BatonError, messageOf } from '../../system/errors.ts';
import { readsOnlyFormat1 } from '../downgrade.ts';
import { nameOf } from '../relay/binding.ts';
import { RelayClient } from '../relay/client.ts';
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

/** Such a release's relay takes over one socket for each route, so a route must have just the one that it was asked for. */
async function requireSettledRoutes({ layout }: Journal, version: string): Promise<void> {
  const routes = await new RelayClient(layout.relaySocket).send('list', {}).catch(() => []);
  const moving = routes.find((route) => route.sockets.some((each) => nameOf(each) !== nameOf(route)));
  if (moving)
    throw new BatonError(
      'Busy',
      `the front of ${moving.route} has not finished moving to ${nameOf(moving)}, and ${version} could not take it over, so nothing was changed: it finishes when no client has connected for two seconds`,
    );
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
  await requireSettledRoutes(journal, version);
  const [first, ...more] = role === 'host' ? [] : await storedOperations(journal);
  if (!first) return;
  const [cluster, id] = first.split('.');
  throw new BatonError(
    'Busy',
    `${version} cannot read operation ${id} of ${cluster}${more.length > 0 ? ` and ${more.length} more` : ''}, so nothing was changed: ` +
      `wait until no cluster has one, or end it with \`baton abort ${cluster}\``,
  );
}
