import type { VNode } from 'preact';
import { standingOf } from '../../../shared/contract/conditions.ts';
import type { ClusterStatus } from '../../../shared/contract/status.ts';
import { Badge, type Tone } from '../parts.tsx';

const tones: Record<string, Tone> = { serving: 'good', active: 'warn', empty: 'plain', unknown: 'plain' };

type SlotName = 'a' | 'b';

const membersIn = (name: SlotName, { members }: ClusterStatus): string[] =>
  members.filter((each) => each.slot === name && !each.link).map((each) => each.name);

/**
 * The host is asked before the scheduler, so around the commit a roll's phase can be ahead of the active slot.
 * Only the roll's plan tells the slot that comes from the slot that goes.
 */
function stateOf(name: SlotName, cluster: ClusterStatus): string {
  const { slots = [], activeSlot, roll, host } = cluster;
  const standing = standingOf(cluster);
  const slot = slots.find((each) => each.name === name);
  if (standing === 'unknown') return 'unknown';
  if (name === activeSlot) return standing === 'notReady' ? 'active' : 'serving';
  if (!slot && membersIn(name, cluster).length === 0) return 'empty';
  if (roll?.newSlot?.host !== host) return 'running';
  if (name !== roll.newSlot.name || roll.phase === 'aborting') return 'leaving';
  return slot?.ready ? 'ready' : 'starting';
}

function Slot({ name, cluster }: { name: SlotName; cluster: ClusterStatus }): VNode {
  const { slots = [] } = cluster;
  const slot = slots.find((each) => each.name === name);
  const total = slots.reduce((sum, each) => sum + each.connections, 0);
  const state = stateOf(name, cluster);
  return (
    <section class={`slot ${state}`} aria-label={`Slot ${name}`}>
      <h3>
        Slot {name} <Badge text={state} tone={tones[state]} />
      </h3>
      {slot && (
        <>
          <p class="version">{slot.version}</p>
          <p>
            <strong>{slot.connections}</strong> {slot.connections === 1 ? 'connection' : 'connections'}
          </p>
          <div class="bar">
            <div style={{ width: `${(100 * slot.connections) / Math.max(1, total)}%` }} />
          </div>
        </>
      )}
      {!cluster.slots && state !== 'empty' && <p>Its connections are unknown.</p>}
      <p class="quiet">{membersIn(name, cluster).join(', ')}</p>
    </section>
  );
}

/** The front, and its connections on each of the two slots. */
export function Slots({ cluster }: { cluster: ClusterStatus }): VNode {
  return (
    <div class="slots">
      <p class="front">
        {cluster.port ? `Front on port ${cluster.port}` : 'Front'}:{' '}
        {standingOf(cluster) === 'unknown'
          ? 'it is unknown where new connections go'
          : `new connections go ${cluster.frontBackend ? `to slot ${cluster.activeSlot}` : 'nowhere'}`}
      </p>
      <Slot name="a" cluster={cluster} />
      <Slot name="b" cluster={cluster} />
    </div>
  );
}
