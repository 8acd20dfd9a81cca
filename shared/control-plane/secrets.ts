import { type ClusterSpec, stackOf } from '../contract/cluster.ts';
import { valueIn } from '../contract/flags.ts';
import { readHostConfig } from '../host/config.ts';
import { rotatedEncryptionFile } from '../host/keys.ts';
import type { Layout } from '../host/layout.ts';
import type { ClusterRecord } from '../host/record.ts';
import { readVaultKeys } from '../host/vault.ts';
import { readIfPresent } from '../system/files.ts';
import { conceal, secretsIn } from '../system/redact.ts';
import { agentTokenFile, passwordIn, tokenFile } from './distributions/k3s/token.ts';
import { passwordsIn, readDsn } from './stores/dsn.ts';
import { passwordFile } from './stores/postgres.ts';

function keysIn(path: string | undefined): string[] {
  return (path && readIfPresent(path)?.match(/(?<=secret"?: *["']?)[\w+/=]+/g)) || [];
}

/** A spec that names no provider has the host's only one. */
function providerSecrets(layout: Layout, spec: ClusterSpec): string[] {
  if (!stackOf(spec).includes('cloudControllerManager')) return [];
  return Object.entries(readHostConfig(layout).cloudProviders)
    .filter(([name]) => name === (spec.cloudProvider ?? name))
    .flatMap(([, { env }]) => secretsIn(env));
}

/** Has a cluster's secrets hidden by value, since a member may print one with nothing around it. */
export function concealSecrets(layout: Layout, { name, slots }: ClusterRecord): void {
  const sources: (() => (string | undefined)[])[] = [
    () => [readIfPresent(layout.pki(name, passwordFile))],
    () =>
      [tokenFile, agentTokenFile].map((file) =>
        passwordIn(readIfPresent(layout.pki(name, file))?.trim() ?? ''),
      ),
    () => Object.values(readVaultKeys(layout, name) ?? {}),
    ...(['a', 'b'] as const).flatMap((slot) => {
      const { spec, custom } = slots[slot] ?? {};

      return [
        () => secretsIn(custom?.env),
        () => (spec ? providerSecrets(layout, spec) : []),
        () => keysIn(layout.slot(name, slot, 'encryption.yaml')),
        () => keysIn(layout.slot(name, slot, rotatedEncryptionFile)),
        () => keysIn(valueIn(spec?.args?.apiserver, 'encryption-provider-config')),
        () => (spec?.store.dsnFile ? passwordsIn(readDsn(spec.store.dsnFile)) : []),
      ];
    }),
  ];
  for (const source of sources) {
    try {
      source().forEach(conceal);
    } catch {
      // Whatever needs that file says what is wrong with it.
    }
  }
}
