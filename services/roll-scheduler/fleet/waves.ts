import type { FilesRequest, FleetChange } from '../../../shared/contract/files.ts';
import type { Member } from './state.ts';

type Sizes = Pick<FilesRequest, 'canary' | 'waveSize'>;

/** The wave of the cluster at a place in the order. The canaries are wave 0. */
export function waveAt(place: number, { canary, waveSize }: Sizes): number {
  return place < canary ? 0 : 1 + Math.floor((place - canary) / waveSize);
}

/**
 * The files keep their order, except that the first rolls are the canaries: a change of labels would prove nothing.
 * The clusters to prune come in a last wave, when those that may replace them serve.
 */
export function membersFor(changes: FleetChange[], sizes: Sizes): Member[] {
  const canaries = changes.filter(({ action }) => action === 'roll').slice(0, sizes.canary);
  const rest = changes.filter((each) => each.action !== 'prune' && !canaries.includes(each));
  const applied = [...canaries, ...rest].map((each, place) => ({ ...each, wave: waveAt(place, sizes) }));
  const wave = (applied.at(-1)?.wave ?? 0) + 1;
  const pruned = changes.filter(({ action }) => action === 'prune').map((each) => ({ ...each, wave }));
  return [...applied, ...pruned].map((each) => ({ ...each, state: 'pending' }));
}
