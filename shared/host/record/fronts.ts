// A cluster has several fronts from a change of its port or addresses until a finalize. All lead to the active slot.
import { isDeepStrictEqual } from 'node:util';
import type { SlotName } from '../../contract/fields.ts';
import type { Front } from '../../contract/host.ts';
import type { Binding } from '../relay/binding.ts';
import type { ClusterRecord } from './schema.ts';

const others = (fronts: Front[], one: Front): Front[] =>
  fronts.filter((each) => !isDeepStrictEqual(each, one));

/** The fronts through which clients may reach a slot. The first is the front that the cluster has when that slot serves. */
export function frontsOf(record: ClusterRecord, slot: SlotName = record.activeSlot): [Front, ...Front[]] {
  const { front, formerFronts = [], roll } = record;
  const isNew = roll?.to === slot;
  if (isNew && roll.target?.finalize) return [front];
  const coming = roll?.stage === 'undoing' ? undefined : roll?.fronts?.to;
  const own = (isNew && coming) || front;
  return [own, ...others([front, ...formerFronts, ...(coming ? [coming] : [])], own)];
}

/** Where the relay is to listen for the cluster. */
export function bindingsOf(record: ClusterRecord): [Binding, ...Binding[]] {
  const bindingOf = ({ bindAddress: address, port }: Front): Binding => ({ address, port });
  const [own, ...more] = frontsOf(record);
  return [bindingOf(own), ...more.map(bindingOf)];
}

/** Gives the cluster another front, and keeps the present one, since clients may know of no other. */
export function moveFront(draft: ClusterRecord, front: Front): void {
  draft.formerFronts = others([draft.front, ...(draft.formerFronts ?? [])], front);
  draft.front = front;
}
