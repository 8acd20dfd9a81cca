import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { ClusterSpec } from '../../contract/cluster.ts';
import { split, valueIn } from '../../contract/flags.ts';
import { filesOfScheduler } from '../../contract/inline-configs.ts';
import type { SlotConfig } from '../../host/record.ts';
import { discard } from '../../host/removal.ts';
import { BatonError } from '../../system/errors.ts';
import { makePrivateDir, readIfPresent, replaceFile } from '../../system/files.ts';
import { allowedFile } from '../allowed.ts';
import type { Host } from '../host.ts';
import { Slot } from '../members/slot.ts';
import type { Flags } from './command-line.ts';
import { nextEncryption } from './encryption.ts';
import { inlineSettings } from './inline-settings.ts';
import { checkSchedulerConfig, connectScheduler } from './scheduler-config.ts';

const copies = {
  audit: 'audit-policy.yaml',
  authentication: 'authentication.yaml',
  encryption: 'encryption.yaml',
  scheduler: 'scheduler.yaml',
};

function readSetting(host: Host, field: string, path: string): Buffer {
  const allowed = allowedFile(host, field, path);
  try {
    return readFileSync(allowed);
  } catch (error) {
    throw new BatonError(
      'BadSpec',
      `${field}: ${path} cannot be read on the host (${(error as NodeJS.ErrnoException).code})`,
    );
  }
}

function wanted(
  host: Host,
  spec: ClusterSpec,
  setting: keyof typeof copies,
  kept?: string,
): string | undefined {
  const inline = inlineSettings(spec)[setting];
  if (inline !== undefined || setting === 'authentication') return inline;
  const { field, path } = {
    audit: { field: 'audit.policyFile', path: spec.audit?.policyFile },
    encryption: { field: 'encryption.configFile', path: spec.encryption?.configFile },
    scheduler: { field: 'args.scheduler: --config', path: valueIn(spec.args?.scheduler, 'config') },
  }[setting];
  if (!path) return undefined;
  const copy = kept && readIfPresent(join(kept, copies[setting]));
  if (copy !== undefined) return copy;
  const bytes = readSetting(host, field, path);
  return setting === 'scheduler' ? checkSchedulerConfig(`${field}: ${path}`, bytes) : bytes.toString();
}

/** The text of a slot's copies, by their names. */
export function settingsIn(dir: string): Record<string, string> {
  return Object.fromEntries(
    Object.values(copies).flatMap((name) => {
      const text = readIfPresent(join(dir, name));
      return text === undefined ? [] : [[name, text]];
    }),
  );
}

export function writeSettings(dir: string, settings: Record<string, string | undefined>): void {
  for (const name of Object.values(copies)) {
    const text = settings[name];
    if (text === undefined) discard(join(dir, name));
    else replaceFile(join(dir, name), text);
  }
}

export const encryptionCopy = copies.encryption;

/** The user's encryption configuration, for a spec whose copies are in `dir`. */
export function encryptionIn(spec: ClusterSpec, dir: string): string | undefined {
  const byFlag = valueIn(spec.args?.apiserver, 'encryption-provider-config');
  return readIfPresent(byFlag ?? join(dir, encryptionCopy));
}

export const encryptionInUse = (slot: Slot): string | undefined => encryptionIn(slot.spec, slot.file(''));

/** What a new slot's server is given, and whether it needs a second roll to get what the spec says. */
export function encryptionFor(
  serving: Slot,
  spec: ClusterSpec,
  kept?: string,
): { config: string | undefined; halfway: boolean } {
  // With the flag, the order of the steps is the user's.
  if (valueIn(spec.args?.apiserver, 'encryption-provider-config'))
    return { config: undefined, halfway: false };
  return nextEncryption(encryptionInUse(serving), wanted(serving.host, spec, 'encryption', kept));
}

export function checkSettings(host: Host, spec: ClusterSpec, kept?: string): void {
  wanted(host, spec, 'audit', kept);
  if (spec.audit?.logDir) allowedFile(host, 'audit.logDir', spec.audit.logDir);
  wanted(host, spec, 'encryption', kept);
  wanted(host, spec, 'scheduler', kept);
  for (const [field, path] of filesOfScheduler(spec.scheduler?.config)) allowedFile(host, field, path);
}

/**
 * A slot runs on copies, so that a later edit of the user's files cannot break its restart.
 * A rollback or a restore takes them from the directory `kept` instead.
 */
export async function copySettings(slot: Slot, kept?: string): Promise<void> {
  const { host, spec, cluster, record } = slot;
  const { config, halfway } =
    slot.name === record.activeSlot
      ? { config: wanted(host, spec, 'encryption', kept), halfway: false }
      : encryptionFor(new Slot(cluster), spec, kept);
  writeSettings(slot.file(''), {
    [copies.audit]: wanted(host, spec, 'audit', kept),
    [copies.authentication]: wanted(host, spec, 'authentication', kept),
    [copies.encryption]: config,
    [copies.scheduler]: wanted(host, spec, 'scheduler', kept),
  });
  if (halfway)
    cluster.updateRoll(({ id, findings }) =>
      Object.assign(findings, { followedBy: `${id.slice(-56)}-encrypt` }),
    );
}

/** The flags that the apiserver and both controllers must agree on. */
export function featureFlags({ spec: { featureGates = {} }, emulates }: SlotConfig): Flags {
  const gates = Object.entries(featureGates).map((pair) => pair.join('='));
  return { 'feature-gates': gates.join() || undefined, 'emulated-version': emulates };
}

function auditFlags(slot: Slot): Flags {
  if (!slot.spec.audit) return {};
  const { logDir = slot.host.layout.cluster(slot.record.name, 'audit') } = slot.spec.audit;
  makePrivateDir(logDir);
  return {
    'audit-policy-file': slot.file(copies.audit),
    // A file for each slot: two servers that rotate one file lose events.
    'audit-log-path': join(logDir, `${slot.record.name}-${slot.name}.log`),
    'audit-log-maxsize': 100,
    'audit-log-maxbackup': 10,
  };
}

/** The apiserver's flags for the cluster file's feature gates, audit, authentication and encryption. */
export function settingFlags(slot: Slot): Flags {
  return {
    ...featureFlags(slot.config),
    ...auditFlags(slot),
    ...(slot.spec.authentication && { 'authentication-config': slot.file(copies.authentication) }),
    ...(slot.spec.encryption && { 'encryption-provider-config': slot.file(copies.encryption) }),
  };
}

/** The user's flags for the scheduler. Its config, from `--config` or the cluster file, is written here so that it connects with `kubeconfig`. */
export function schedulerArgs(slot: Slot, kubeconfig: string): string[] | undefined {
  const args = slot.spec.args?.scheduler;
  if (!slot.spec.scheduler && !valueIn(args, 'config')) return args;
  const path = slot.file('kube-scheduler-config.yaml');
  replaceFile(path, connectScheduler(readFileSync(slot.file(copies.scheduler), 'utf8'), kubeconfig));
  return [...(args ?? []).filter((flag) => split(flag).name !== 'config'), `--config=${path}`];
}
