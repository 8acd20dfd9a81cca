// Brings the host's files and the cluster's objects into line with the keys that serve. All of it can be repeated.

import type { V1ConfigMap } from '@kubernetes/client-node';
import { adminGroup } from '../../../shared/contract/keys.ts';
import { Slot } from '../../../shared/control-plane/members/slot.ts';
import { bindAdmins } from '../../../shared/control-plane/pki/issue.ts';
import { idOf } from '../../../shared/control-plane/stores/identity.ts';
import { credentialsOf } from '../../../shared/host/credentials.ts';
import {
  caNames,
  generationIn,
  oldestOf,
  retiredBelow,
  rotatedEncryptionFile,
  setOf,
} from '../../../shared/host/keys.ts';
import { hasKubernetesApi, slotOf } from '../../../shared/host/record.ts';
import { discard } from '../../../shared/host/removal.ts';
import { type Api, using } from '../../../shared/kube/api.ts';
import { messageOf } from '../../../shared/system/errors.ts';
import { listIfPresent } from '../../../shared/system/files.ts';
import { certificatesIn } from '../../../shared/system/pem.ts';
import { redact } from '../../../shared/system/redact.ts';
import { bounded, timestamp } from '../../../shared/system/time.ts';
import type { Cluster } from '../lifecycle/cluster.ts';
import { renewTokenSecrets } from './token-secrets.ts';

const authentication = '/api/v1/namespaces/kube-system/configmaps/extension-apiserver-authentication';

function retiredFiles(slot: Slot, ending: string): string[] {
  return listIfPresent(slot.pki('')).flatMap((file) => {
    const found = generationIn(file);
    const isRetired = found && found.generation < oldestOf(setOf(slot.config, found.kind));
    return isRetired && file.endsWith(ending) ? slot.pki(file) : [];
  });
}

/** Aggregated API servers trust the CAs in this ConfigMap, to which an apiserver only ever adds. */
async function unpublishRetiredCas(slot: Slot, api: Api, signal: AbortSignal): Promise<void> {
  const { data: published = {} } = (await api.find<V1ConfigMap>(authentication, { signal })) ?? {};
  const text = Object.values(published).join().replace(/\s/g, '');
  const retired = retiredFiles(slot, '.crt').flatMap((path) => certificatesIn(path));
  if (!retired.some(({ raw }) => text.includes(raw.toString('base64')))) return;
  const data = {
    'client-ca-file': slot.trust(caNames.client),
    'requestheader-client-ca-file': slot.trust(caNames.requestHeader),
  };
  await api.json(authentication, {
    method: 'PATCH',
    headers: { 'content-type': 'application/merge-patch+json' },
    body: { data },
    signal,
  });
}

/** For a cluster with one slot. A restore brings back objects from before a rotation, and may lack the admins' binding. */
export async function settleKeys(slot: Slot): Promise<void> {
  const { host, record, config } = slot;
  for (const path of retiredFiles(slot, '.key')) discard(path);
  const hasAdmins = credentialsOf(host.layout, record).some(({ groups }) => groups.includes(adminGroup));
  if (!hasKubernetesApi(record) || !(config.keys || hasAdmins)) return;
  await bounded('bringing the objects into line with the keys', host.config.bounds.gate, (signal) =>
    using(slot.api(), async (api) => {
      if (config.keys?.ca) await unpublishRetiredCas(slot, api, signal);
      if (config.keys?.['service-account']) await renewTokenSecrets(slot, api, signal);
      if (hasAdmins) await bindAdmins(api, signal);
    }),
  );
}

/** Returns a warning in place of an error, since upkeep tries again. */
export function trySettling(slot: Slot): Promise<string[]> {
  return settleKeys(slot).then(
    () => [],
    (error) => [
      redact(
        `some objects do not fit the cluster's keys yet, and the host keeps trying: ${messageOf(error)}`,
      ),
    ],
  );
}

/** For the end of a roll whose new slot stays. Returns the warnings. */
export async function concludeRotation(cluster: Cluster): Promise<string[]> {
  const { rotation } = cluster.roll.findings;
  if (!rotation) return [];
  const slot = new Slot(cluster);
  cluster.updateRoll(({ findings }, draft) => {
    const set = slotOf(draft).keys?.[rotation.of];
    if (set && rotation.stage === 'issue') set.issuingSince ??= timestamp();
    if (rotation.stage === 'accept') return;
    const clusterId = idOf(cluster.host.layout, draft);
    findings.withdrawn = { clusterId, revoked: [], retiredBelow: retiredBelow(slot.config) };
    if (rotation.stage === 'issue') findings.withdrawn.issuing = { [rotation.of]: set?.issuer };
    else draft.backups = { ...draft.backups, keysChangedAt: timestamp() };
  });
  discard(new Slot(cluster, cluster.roll.from).file(rotatedEncryptionFile));
  return trySettling(slot);
}
