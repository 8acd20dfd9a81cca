import { terminates } from '../../../shared/contract/front.ts';
import {
  type CredentialChoice,
  longestTtlMs,
  type Revocation,
  type Withdrawn,
} from '../../../shared/contract/keys.ts';
import { idOf } from '../../../shared/control-plane/stores/identity.ts';
import { credentialsOf, noteRevoked } from '../../../shared/host/credentials.ts';
import { setOf } from '../../../shared/host/keys.ts';
import { slotOf } from '../../../shared/host/record.ts';
import { terminatorsOf } from '../../../shared/host/terminator/client.ts';
import { BatonError } from '../../../shared/system/errors.ts';
import { awaitExit } from '../../../shared/system/signals.ts';
import { timestamp } from '../../../shared/system/time.ts';
import type { Cluster } from '../lifecycle/cluster.ts';

type Choice = Omit<Revocation, 'revokedAt'> & { revokedAt?: string };

function chosen({ host, record, name }: Cluster, { ids = [], user, unlisted }: CredentialChoice): Choice[] {
  if (ids.length > 0 === (user !== undefined))
    throw new BatonError('BadRequest', 'name either the ids of the credentials to revoke, or their --user');
  const all = credentialsOf(host.layout, record);
  const found = all.filter((each) => ids.includes(each.id) || each.user === user);
  const missing = [...new Set(ids)].filter((id) => !found.some((each) => each.id === id));
  if (missing.length > 0 ? !unlisted : found.length === 0)
    throw new BatonError(
      'UnknownCredential',
      `${name} has no unexpired credential ${missing[0] ?? `of the user "${user}"`}, so nothing was revoked: \`baton credentials ${name}\` lists them. If a restore has lost the entry, name its id with --unlisted`,
    );
  // Nothing is known of these, so they are refused for as long as any credential can last.
  const atMost = { ca: setOf(slotOf(record), 'ca').issuer, expiresAt: timestamp(Date.now() + longestTtlMs) };
  return [...found, ...missing.map((id) => ({ id, user: 'an unknown user', ...atMost }))];
}

function requireTerminating({ record, name }: Cluster): void {
  const { roll, restoring } = record;
  if (restoring) throw new BatonError('Busy', `${name} is being restored: try again when that has ended`);
  // A roll can still be undone, so both of its slots count.
  const configs = [slotOf(record), ...(roll?.target ? [slotOf(record, roll.from), roll.target] : [])];
  if (configs.every(({ spec }) => terminates(spec))) return;
  const remedy =
    slotOf(record).spec.distribution === 'kubernetes'
      ? `End it with its CA, by \`baton rotate ${name} ca\`, or apply \`front: terminate\` first`
      : `Only a new CA would end it, and \`baton rotate\` cannot make one for ${slotOf(record).spec.distribution}`;
  throw new BatonError(
    'NotAllowed',
    `Kubernetes cannot revoke a certificate, and the pass-through front of ${name} does not see one. ${remedy}`,
  );
}

/** A terminator that hangs, or is of an earlier release, is ended. Its successor reads the revocations as it starts. */
export async function reviewFront({ host, name }: Cluster): Promise<void> {
  await Promise.all(
    terminatorsOf(host.layout, name).map((each) =>
      each.send('review', {}).catch(() => awaitExit(each.id, 0)),
    ),
  );
}

/** When this returns, no terminator has a request of those credentials open, or will pass one on. */
export async function revoke(cluster: Cluster, choice: CredentialChoice): Promise<Withdrawn> {
  const { host, name } = cluster;
  requireTerminating(cluster);
  const revoked = chosen(cluster, choice).map(({ id, user, ca, expiresAt, revokedAt = timestamp() }) => ({
    id,
    user,
    ca,
    expiresAt,
    revokedAt,
  }));
  // The record comes first, so that a release which knows no revocations cannot serve the cluster.
  cluster.update((draft) => {
    draft.rekeyed = true;
    draft.backups = { ...draft.backups, keysChangedAt: timestamp() };
  });
  for (const each of revoked) noteRevoked(host.layout, name, each);
  await reviewFront(cluster);
  return { clusterId: idOf(host.layout, cluster.record), revoked, retiredBelow: {} };
}
