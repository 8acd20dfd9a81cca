// Turns a slot's sets of keys into the files and flags of its members.
import { readFileSync } from 'node:fs';
import { split, valuesIn } from '../../contract/flags.ts';
import type { KeyKind } from '../../contract/keys.ts';
import {
  type CaName,
  firstGeneration,
  replacedBy,
  rotatedEncryptionFile,
  setOf,
  stemOf,
  trustFileOf,
  trustOf,
} from '../../host/keys.ts';
import { readIfPresent, replaceFile } from '../../system/files.ts';
import type { Flags } from '../distributions/command-line.ts';
import { encryptionInUse } from '../distributions/settings.ts';
import type { Slot } from '../members/slot.ts';
import { type Substitute, withSubstitutes } from './encryption-keys.ts';
import { keyIdOf } from './service-accounts.ts';

function written(path: string, text: string): string {
  if (readIfPresent(path) !== text) replaceFile(path, text);
  return path;
}

/** The path of a file with the CAs that the slot accepts. */
export function trustFile({ host: { layout }, record, name: slot }: Slot, name: CaName): string {
  return written(trustFileOf(layout, record, name, slot), trustOf(layout, record, name, slot));
}

export const keyFile = (slot: Slot, kind: KeyKind, generation = setOf(slot.config, kind).issuer): string =>
  slot.pki(`${stemOf(kind, generation)}.key`);

/** The ids of the keys that a generation has taken the place of. */
export const replacedIn = (slot: Slot, kind: KeyKind, generation: number): string[] =>
  replacedBy((file) => readIfPresent(slot.pki(file)), kind, generation);

/** The user's `--service-account-key-file` must hold Baton's first key, as an adopted cluster's does. Only its other keys count here. */
function verifyingKeys(slot: Slot): string {
  const { issuer, accepted } = setOf(slot.config, 'service-account');
  const own = accepted.map((each) => readFileSync(keyFile(slot, 'service-account', each), 'utf8').trim());
  const known = [...own.map(keyIdOf), ...replacedIn(slot, 'service-account', issuer)];
  const others = valuesIn(slot.spec.args?.apiserver, 'service-account-key-file')
    .flatMap(
      (path) => readFileSync(path, 'utf8').match(/-----BEGIN (?!EC PARAM).+?-----END [^-]+-----/gs) ?? [],
    )
    .filter((pem) => !known.includes(keyIdOf(pem)));
  return written(slot.file('service-account-keys.pem'), `${[...own, ...others].join('\n')}\n`);
}

function encryptionConfig(slot: Slot): string | undefined {
  const config = encryptionInUse(slot);
  if (config === undefined) return undefined;
  const { issuer, accepted } = setOf(slot.config, 'encryption');
  const generations = [issuer, ...accepted.filter((each) => each !== issuer)].map(
    (each): Substitute | undefined =>
      each === firstGeneration
        ? undefined
        : {
            ...JSON.parse(readFileSync(keyFile(slot, 'encryption', each), 'utf8')),
            name: `baton-${each}`,
            replaces: replacedIn(slot, 'encryption', each),
          },
  );
  return written(slot.file(rotatedEncryptionFile), withSubstitutes(config, generations));
}

/** The apiserver's flags for the keys that have been rotated, and the user's flags without those that they replace. */
export function withRotatedKeys(slot: Slot): { flags: Flags; args: string[] } {
  const { keys } = slot.config;
  const flags: Flags = {
    ...(keys?.['service-account'] && { 'service-account-key-file': verifyingKeys(slot) }),
    ...(keys?.encryption && { 'encryption-provider-config': encryptionConfig(slot) }),
  };
  return { flags, args: (slot.spec.args?.apiserver ?? []).filter((flag) => !(split(flag).name in flags)) };
}
