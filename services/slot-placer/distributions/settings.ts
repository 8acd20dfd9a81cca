import { readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import type { ClusterSpec } from '../../../shared/contract/cluster.ts';
import { BatonError } from '../../../shared/errors.ts';
import { makePrivateDir, readIfPresent, replaceFile } from '../../../shared/system/files.ts';
import { allowedFile } from '../allowed.ts';
import type { Host } from '../host.ts';
import { Site } from '../members/member.ts';
import { nextEncryption } from './encryption.ts';
import { type Flags, valueIn } from './kubernetes/flags.ts';

const copies = { audit: 'audit-policy.yaml', encryption: 'encryption.yaml' };

function readSetting(host: Host, field: string, path: string): string {
  const allowed = allowedFile(host, field, path);
  try {
    return readFileSync(allowed, 'utf8');
  } catch (error) {
    throw new BatonError(
      'BadSpec',
      `${field}: ${path} cannot be read on the host (${(error as NodeJS.ErrnoException).code})`,
    );
  }
}

function wantedEncryption(host: Host, { encryption }: ClusterSpec): string | undefined {
  return encryption && readSetting(host, 'encryption.configFile', encryption.configFile);
}

function encryptionInUse(site: Site): string | undefined {
  const byFlag = valueIn(site.spec.args?.apiserver, 'encryption-provider-config');
  return readIfPresent(byFlag ?? site.file(copies.encryption));
}

/** What a new slot's server is given, and whether it needs a second roll to get what the spec says. */
export function encryptionFor(
  serving: Site,
  spec: ClusterSpec,
): { config: string | undefined; halfway: boolean } {
  // With the flag, the order of the steps is the user's.
  if (valueIn(spec.args?.apiserver, 'encryption-provider-config'))
    return { config: undefined, halfway: false };
  return nextEncryption(encryptionInUse(serving), wantedEncryption(serving.host, spec));
}

export function checkSettings(host: Host, spec: ClusterSpec): void {
  if (spec.audit) readSetting(host, 'audit.policyFile', spec.audit.policyFile);
  if (spec.audit?.logDir) allowedFile(host, 'audit.logDir', spec.audit.logDir);
  wantedEncryption(host, spec);
}

/** A slot runs on copies, so that a later edit of the user's files cannot break its restart. */
export async function copySettings(site: Site): Promise<void> {
  const { host, spec, cluster, record } = site;
  const keep = (name: string, text: string | undefined): void =>
    text === undefined ? rmSync(site.file(name), { force: true }) : replaceFile(site.file(name), text);
  keep(copies.audit, spec.audit && readSetting(host, 'audit.policyFile', spec.audit.policyFile));
  if (site.slot === record.activeSlot) return keep(copies.encryption, wantedEncryption(host, spec));

  const { config, halfway } = encryptionFor(new Site(cluster), spec);
  keep(copies.encryption, config);
  if (halfway)
    cluster.updateRoll(({ id, findings }) =>
      Object.assign(findings, { followedBy: `${id.slice(-56)}-encrypt` }),
    );
}

export function featureGateFlags({ featureGates = {} }: ClusterSpec): Flags {
  const gates = Object.entries(featureGates).map((pair) => pair.join('='));
  return gates.length > 0 ? { 'feature-gates': gates.join() } : {};
}

function auditFlags(site: Site): Flags {
  if (!site.spec.audit) return {};
  const { logDir = site.host.layout.cluster(site.record.name, 'audit') } = site.spec.audit;
  makePrivateDir(logDir);
  return {
    'audit-policy-file': site.file(copies.audit),
    // A file for each slot: two servers that rotate one file lose events.
    'audit-log-path': join(logDir, `${site.record.name}-${site.slot}.log`),
    'audit-log-maxsize': 100,
    'audit-log-maxbackup': 10,
  };
}

/** The apiserver's flags for the cluster file's feature gates, audit and encryption. */
export function settingFlags(site: Site): Flags {
  return {
    ...featureGateFlags(site.spec),
    ...auditFlags(site),
    ...(site.spec.encryption && { 'encryption-provider-config': site.file(copies.encryption) }),
  };
}
