// Finds what would stop working if the old key of a rotation were dropped.

import type { V1Node, V1Pod } from '@kubernetes/client-node';
import type { Check } from '../../../shared/contract/check.ts';
import type { OldKeyUse } from '../../../shared/contract/keys.ts';
import { nodePrefix } from '../../../shared/contract/nodes.ts';
import { firstNames } from '../../../shared/contract/words.ts';
import type { Slot } from '../../../shared/control-plane/members/slot.ts';
import { credentialsOf } from '../../../shared/host/credentials.ts';
import { caNames, openRotations, setOf } from '../../../shared/host/keys.ts';
import { askEach, terminatorsOf } from '../../../shared/host/terminator/client.ts';
import { type Api, using } from '../../../shared/kube/api.ts';
import { paths } from '../../../shared/kube/objects.ts';
import { certificatesIn } from '../../../shared/system/pem.ts';
import { timestamp } from '../../../shared/system/time.ts';
import { secretsWithOldTokens } from './token-secrets.ts';

const mostNamed = 20;

/** Each sort of dependent that there is, with the first few names and what to do. */
function listed(what: string, names: string[], remedy: string): string[] {
  const distinct = [...new Set(names)];
  return distinct.length > 0 ? [`${what} ${firstNames(distinct, mostNamed)} (${remedy})`] : [];
}

async function clientsOfOldCas(slot: Slot): Promise<OldKeyUse['clients']> {
  const { host, record } = slot;
  const newCas = [caNames.client, caNames.requestHeader].flatMap((name) =>
    certificatesIn(`${slot.issuer(name)}.crt`).map(({ fingerprint256 }) => fingerprint256),
  );
  const connected = (
    await askEach(terminatorsOf(host.layout, record.name), (each) => each.send('clients', {}))
  ).flat();
  const onOld = connected.filter(({ issuer }) => !newCas.includes(issuer));
  return [...new Map(onOld.map(({ id, user }) => [id, { id, user }])).values()];
}

const signedUntil = ({ config }: Slot): string =>
  setOf(config, 'service-account').issuingSince ?? timestamp();

/** What this replica tells the one that is to drop an old key. The list of clients is cut short, since a report must stay small. */
export async function oldKeyUseOf(slot: Slot): Promise<OldKeyUse | undefined> {
  const open = openRotations(slot.config).map(({ of }) => of);
  if (open.length === 0) return undefined;
  return {
    clients: open.includes('ca') ? (await clientsOfOldCas(slot)).slice(0, mostNamed) : [],
    signedUntil: open.includes('service-account') ? signedUntil(slot) : undefined,
  };
}

async function ofCas(slot: Slot, elsewhere: OldKeyUse[], api: Api, signal: AbortSignal): Promise<string[]> {
  const { host, record } = slot;
  const onOld = [...(await clientsOfOldCas(slot)), ...elsewhere.flatMap(({ clients }) => clients)];
  const issued = credentialsOf(host.layout, record);
  const old = issued.filter(({ state }) => state === 'oldCa');
  // A kubelet that has renewed its certificate by itself still trusts the old CA, so only new files or a new join count.
  const renewed = issued
    .filter(({ state, user, requestedBy }) => state === 'valid' && requestedBy !== user)
    .map(({ user }) => user);
  const isNode = ({ user }: { user: string }): boolean => user.startsWith(nodePrefix);
  const { items } = await api.list<V1Node>(paths.nodes, { signal });
  const nodes = [
    ...onOld.filter(isNode),
    ...[
      ...items.map(({ metadata }) => ({ user: `${nodePrefix}${metadata?.name}` })),
      ...old.filter(isNode),
    ].filter(({ user }) => !renewed.includes(user)),
  ];
  const others = onOld.filter((each) => !isNode(each) && !old.some(({ id }) => id === each.id));
  return [
    ...listed(
      'the nodes',
      nodes.map(({ user }) => user.slice(nodePrefix.length)),
      'give each new files with `baton node-config` and restart its kubelet, or join it again with `baton join-token`',
    ),
    ...listed(
      'the credentials',
      old.filter((each) => !isNode(each)).map(({ id, user }) => `${id} of ${user}`),
      'replace each with `baton kubeconfig`',
    ),
    ...listed(
      'the connected clients',
      others.map(({ user }) => user),
      'their certificates are not in `baton credentials`',
    ),
  ];
}

/** A kubelet replaces a token after 80% of its life, or a day, and the pod's file follows within its next sync. */
function renewalMs({ spec }: V1Pod): number | undefined {
  const lives = (spec?.volumes ?? [])
    .flatMap(({ projected }) => projected?.sources ?? [])
    .flatMap(({ serviceAccountToken: token }) => (token ? (token.expirationSeconds ?? 3600) : []));
  return lives.length > 0 ? (Math.min(0.8 * Math.max(...lives), 86_400) + 120) * 1000 : undefined;
}

async function ofServiceAccounts(
  slot: Slot,
  elsewhere: OldKeyUse[],
  api: Api,
  signal: AbortSignal,
): Promise<string[]> {
  const times = [signedUntil(slot), ...elsewhere.flatMap((each) => each.signedUntil ?? [])];
  const since = Math.max(...times.map(Date.parse));
  const pods: string[] = [];
  let lastRenewal = 0;
  const unfinished = '/api/v1/pods?fieldSelector=status.phase!=Succeeded,status.phase!=Failed';
  for await (const { items } of api.pages<V1Pod>(unfinished, { signal })) {
    for (const pod of items) {
      const renewedAt = since + (renewalMs(pod) ?? Number.NEGATIVE_INFINITY);
      if (!(Date.parse(String(pod.status?.startTime)) <= since && Date.now() < renewedAt)) continue;
      pods.push(`${pod.metadata?.namespace}/${pod.metadata?.name}`);
      lastRenewal = Math.max(lastRenewal, renewedAt);
    }
  }
  const secrets = await secretsWithOldTokens(slot, api, signal);
  return [
    ...listed('the pods', pods, `their kubelets will have renewed their tokens by ${timestamp(lastRenewal)}`),
    ...listed(
      'the Secrets',
      secrets.map(({ namespace, name }) => `${namespace}/${name}`),
      'Baton will have new tokens put into them, but cannot renew the copies of their present tokens',
    ),
  ];
}

export async function dependentsCheck(
  slot: Slot,
  of: 'ca' | 'service-account',
  elsewhere: OldKeyUse[],
  signal: AbortSignal,
): Promise<Check> {
  const found = await using(slot.api(), (api) =>
    (of === 'ca' ? ofCas : ofServiceAccounts)(slot, elsewhere, api, signal),
  );
  const [name, key] = ['dependents', of === 'ca' ? 'CA' : 'key'];
  return found.length > 0
    ? { name, level: 'advisory', message: `the old ${key} is still needed by ${found.join('; ')}` }
    : { name, level: 'ok', message: `nothing is known to need the old ${key}` };
}
