// During a change, a cluster has two stores. The one that does not serve is the next until the commit, and then the former.
import type { ClusterRecord, SlotConfig, StoreSetup } from '../../../host/record.ts';
import { slotOf } from '../../../host/record.ts';
import { BatonError } from '../../../system/errors.ts';
import type { Member } from '../../members/member.ts';
import { Slot } from '../../members/slot.ts';
import { ensureMember, recorded } from '../../members/start.ts';
import { stopMember } from '../../members/stop.ts';
import { asIf } from '../../members/supposed.ts';

/** What comes before the names of the other store's members, ports and programs. */
export const prefixes = { next: 'next-', former: 'former-' };

export const isSpare = (name: string): boolean =>
  Object.values(prefixes).some((each) => name.startsWith(each));

export function withStore<Config extends SlotConfig>(
  config: Config,
  { store, storeQuota }: Pick<StoreSetup, 'store' | 'storeQuota'>,
): Config {
  return { ...config, spec: { ...config.spec, store, storeQuota } };
}

export function changeIn({ name, storeChange }: ClusterRecord): NonNullable<ClusterRecord['storeChange']> {
  if (!storeChange) throw new BatonError('RollEnded', `the store of ${name} is not being changed`);
  return storeChange;
}

const prefixIn = (record: ClusterRecord): string =>
  changeIn(record).isCommitted ? prefixes.former : prefixes.next;

/** The record as it would be if the other store were the cluster's only one, and had never served. */
function supposeOther(record: ClusterRecord): ClusterRecord {
  const [{ other }, prefix, slot] = [changeIn(record), prefixIn(record), slotOf(record)];
  // Without the serving store's ports, nothing that is meant for the other store can reach it.
  const spare = Object.entries(record.shared.ports).filter(([purpose]) => purpose.startsWith(prefix));
  const ports = spare.map(([purpose, port]) => [purpose.slice(prefix.length), port]);
  const programs = Object.entries(other.programs).flatMap(([name, program]) => [
    [name, program],
    [prefix + name, program],
  ]);
  const supposed = {
    ...withStore(slot, other),
    ports: Object.fromEntries(ports),
    programs: Object.fromEntries(programs),
  };
  return {
    ...record,
    slots: { [record.activeSlot]: supposed },
    shared: { programs: {}, ports: Object.fromEntries(spare) },
    storeDirs: other.dirs,
    owner: other.owner,
    createdAt: undefined,
  };
}

/** The serving slot as it would be on the other store, so that the code for a cluster's one store works on that too. */
export class OtherStore extends Slot {
  constructor(serving: Slot) {
    super(asIf(serving.cluster, supposeOther));
  }

  /** A directory that goes when the change has ended. */
  get scratch(): string {
    return this.sharedFile('store-change');
  }

  /** The member under names that the serving store does not use. */
  spare(member: Member): Member {
    const prefix = prefixIn(this.record);
    const ports = member.ports.map((purpose) => prefix + purpose);
    return { ...member, name: prefix + member.name, role: 'store', shared: true, ports };
  }

  start(member: Member, signal: AbortSignal): Promise<void> {
    return ensureMember(this, this.spare(member), signal);
  }

  /** A member that keeps no data gets no time. */
  async stop(member: Member): Promise<void> {
    const running = recorded(this, this.spare(member));
    if (running) await stopMember(this.cluster, running, member.data ? {} : { graceMs: 0 });
  }
}
