// Which keys a slot uses. The record names them by generation, and each generation's keys in pki/ never change, so
// the write that commits a roll also commits its keys.
import { readFileSync } from 'node:fs';
import type { SlotName } from '../contract/fields.ts';
import { type KeyKind, keyKind, type Rotation, type Withdrawn } from '../contract/keys.ts';
import { BatonError } from '../system/errors.ts';
import type { Layout } from './layout.ts';
import { type ClusterRecord, type KeySet, type SlotConfig, slotOf } from './record.ts';

export const caNames = {
  server: 'server-ca',
  client: 'client-ca',
  requestHeader: 'request-header-ca',
} as const;
export type CaName = (typeof caNames)[keyof typeof caNames];

/** The generation with which a cluster was created or adopted. Each later one is named for its time, in seconds. */
export const firstGeneration = 0;

/** In a slot: the user's encryption configuration, with Baton's keys in it. */
export const rotatedEncryptionFile = 'rotated-encryption.json';

type Keyed = Pick<SlotConfig, 'keys'>;

export function setOf({ keys }: Keyed, kind: KeyKind): KeySet {
  return keys?.[kind] ?? { issuer: firstGeneration, accepted: [firstGeneration] };
}

export const oldestOf = ({ accepted }: KeySet): number => Math.min(...accepted);
export const newestOf = ({ accepted }: KeySet): number => Math.max(...accepted);

/** A later generation has a higher number, also if the clock has been put back. */
export const generationAfter = (newest: number): number =>
  Math.max(Math.floor(Date.now() / 1000), newest + 1);

/** The name of a generation's files, without their endings. */
export const stemOf = (name: string, generation: number): string =>
  generation === firstGeneration ? name : `${name}.${generation}`;

/** Undefined for a file in pki/ that no rotation concerns. */
export function generationIn(file: string): { kind: KeyKind; generation: number } | undefined {
  const [, name, generation = firstGeneration] = /^([a-z-]+)(?:\.(\d+))?\.[a-z]+$/.exec(file) ?? [];
  const kind = Object.values(caNames).some((each) => each === name) ? 'ca' : keyKind.safeParse(name).data;
  return kind && { kind, generation: Number(generation) };
}

/** The rotations that have begun and are not finished, each with the stage that it has reached. */
export function openRotations(config: Keyed): Rotation[] {
  return keyKind.options.flatMap((of) => {
    const set = setOf(config, of);
    return set.accepted.length > 1 ? { of, stage: set.issuer === newestOf(set) ? 'issue' : 'accept' } : [];
  });
}

export function retiredBelow({ keys = {} }: Keyed): Withdrawn['retiredBelow'] {
  return Object.fromEntries(Object.entries(keys).map(([kind, set]) => [kind, oldestOf(set)]));
}

/** The path, without its ending, of the CA from which a slot issues. */
export function issuerOf(layout: Layout, record: ClusterRecord, name: CaName, slot?: SlotName): string {
  return layout.pki(record.name, stemOf(name, setOf(slotOf(record, slot), 'ca').issuer));
}

function certificatesOf(layout: Layout, cluster: string, name: CaName, generations: number[]): string {
  return generations
    .map((each) => readFileSync(layout.pki(cluster, `${stemOf(name, each)}.crt`), 'utf8'))
    .map((text, at, all) => (at === all.length - 1 ? text : `${text.trimEnd()}\n`))
    .join('');
}

/** The certificates of the CAs that a slot accepts. */
export function trustOf(layout: Layout, record: ClusterRecord, name: CaName, slot?: SlotName): string {
  return certificatesOf(layout, record.name, name, setOf(slotOf(record, slot), 'ca').accepted);
}

/** The CAs for a file that leaves the host. It outlives a rotation, so it lacks the CA that no longer issues. */
export function lastingTrustOf(layout: Layout, record: ClusterRecord, name: CaName): string {
  const { accepted, issuer } = setOf(slotOf(record), 'ca');
  return certificatesOf(
    layout,
    record.name,
    name,
    accepted.filter((each) => each >= issuer),
  );
}

/** The file that holds `trustOf`. For several CAs it is the slot's own, and is written as the slot's members start. */
export function trustFileOf(
  layout: Layout,
  record: ClusterRecord,
  name: CaName,
  slot: SlotName = record.activeSlot,
): string {
  return setOf(slotOf(record, slot), 'ca').accepted.length > 1
    ? layout.slot(record.name, slot, `${name}s.crt`)
    : `${issuerOf(layout, record, name, slot)}.crt`;
}

/** The ids of the keys that a generation has taken the place of. `read` gives a file of pki/. */
export function replacedBy(
  read: (file: string) => string | undefined,
  kind: KeyKind,
  generation: number,
): string[] {
  if (generation === firstGeneration) return [];
  const file = `${stemOf(kind, generation)}.replaces`;
  const text = read(file);
  // Without the list, a retired key in a file of the user's would pass for a new one.
  if (text === undefined) throw new BatonError('DamagedState', `pki/${file} is missing: restore it`);
  return text.match(/\S+/g) ?? [];
}
