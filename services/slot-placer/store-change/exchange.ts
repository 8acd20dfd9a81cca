// The commit of a change of store: one write of the record, in which the two stores change places.
import type { Member } from '../../../shared/control-plane/members/member.ts';
import { membersOf, storeMembers } from '../../../shared/control-plane/stack.ts';
import { changeIn, prefixes, withStore } from '../../../shared/control-plane/stores/change/other-store.ts';
import { newStoreDir, storeDirOf, storeTitle } from '../../../shared/host/record/store-dirs.ts';
import {
  type ClusterRecord,
  memberOf,
  type PinnedConfig,
  type Programs,
  slotOf,
} from '../../../shared/host/record.ts';

const ofSlot = (members: Member[]): string[] => members.flatMap(({ name, shared }) => (shared ? [] : name));

const where = (programs: Programs, wanted: (name: string) => boolean): Programs =>
  Object.fromEntries(Object.entries(programs).filter(([name]) => wanted(name)));

/** The directories of the members that keep data, by their names. */
function dirsOf(record: ClusterRecord, members: Member[]): Record<string, string> {
  return Object.fromEntries(
    members.flatMap(({ name, data }) => (data ? [[name, storeDirOf(record, name)]] : [])),
  );
}

/** Notes that the slot's store no longer serves. Its members would start on new directories, if they ever do again. */
export function keepAsFormer(draft: ClusterRecord, members: Member[], database: string | undefined): void {
  const dirs = dirsOf(draft, members);
  const { spec } = slotOf(draft);
  const { dsnFile } = spec.store;
  const unmarked = dsnFile && database ? { dsnFile, database, owner: draft.owner } : undefined;
  const former = { title: storeTitle(spec, draft.shared.programs), dirs, unmarked };
  draft.formerStores = [...(draft.formerStores ?? []), former];
  for (const name of Object.keys(dirs)) draft.storeDirs = { ...draft.storeDirs, [name]: newStoreDir(name) };
  draft.store = undefined;
}

function setAside(draft: ClusterRecord, { name, shared, ports }: Member): void {
  const table = (shared ? draft.shared : slotOf(draft)).ports;
  for (const purpose of ports) {
    Object.assign(draft.shared.ports, { [prefixes.former + purpose]: table[purpose] });
    delete table[purpose];
  }
  const entry = memberOf(draft, name, shared ? undefined : draft.activeSlot);
  Object.assign(entry ?? {}, { name: prefixes.former + name, slot: undefined });
}

function install(draft: ClusterRecord, { name, shared, ports, role }: Member): void {
  const table = (shared ? draft.shared : slotOf(draft)).ports;
  for (const purpose of ports) {
    Object.assign(table, { [purpose]: draft.shared.ports[prefixes.next + purpose] });
    delete draft.shared.ports[prefixes.next + purpose];
  }
  const entry = memberOf(draft, prefixes.next + name, undefined);
  Object.assign(entry ?? {}, { name, role, slot: shared ? undefined : draft.activeSlot });
}

export function exchangeStores(
  draft: ClusterRecord,
  leavesFormer: boolean,
  formerDatabase: string | undefined,
): void {
  const change = changeIn(draft);
  const [next, slot] = [change.other, slotOf(draft)];
  const [outgoing, incoming] = [storeMembers(slot), storeMembers(withStore(slot, next))];
  const { store, storeQuota } = slot.spec;
  const programs = { ...draft.shared.programs, ...slot.programs };
  const former = { store, storeQuota, programs, dirs: dirsOf(draft, outgoing) };
  if (leavesFormer) keepAsFormer(draft, outgoing, formerDatabase);
  for (const member of outgoing) setAside(draft, member);
  for (const member of incoming) install(draft, member);

  const onNext = <Config extends PinnedConfig>(config: Config): Config => ({
    ...withStore(config, next),
    programs: {
      ...where(config.programs, (name) => !ofSlot(outgoing).includes(name)),
      ...where(next.programs, (name) => ofSlot(incoming).includes(name)),
    },
  });
  draft.slots[draft.activeSlot] = { ...onNext(slot), stack: membersOf(onNext(slot)).map(({ name }) => name) };
  // A rollback leaves the store as it is, so it must not pass for the way back from this change. An emulation keeps its own.
  draft.previous = slot.emulates && draft.previous ? onNext(draft.previous) : undefined;
  Object.assign(
    draft.shared.programs,
    where(next.programs, (name) => !ofSlot(incoming).includes(name)),
  );
  draft.storeDirs = { ...draft.storeDirs, ...next.dirs };
  draft.owner = next.owner;
  draft.storeChange = { ...change, other: former, isCommitted: true };
}
