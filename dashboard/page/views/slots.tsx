import type { VNode } from 'preact';
import { standingOf } from '../../../shared/contract/conditions.ts';
import type { ClusterStatus } from '../../../shared/contract/status.ts';
import { Badge, type Tone } from '../parts.tsx';

const tones: Record<string, Tone> = { serving: 'good', active: 'warn', empty: 'plain', unknown: 'plain' };

function Slot({ name, cluster }: { name: 'a' | 'b'; cluster: ClusterStatus }): VNode {
  const { slots = [], activeSlot, members, roll } = cluster;
  const slot = slots.find((each) => each.name === name);
  const running = members.filter((each) => each.slot === name && !each.link).map((each) => each.name);
  const total = slots.reduce((sum, each) => sum + each.connections, 0);
  const leaving = ['committing', 'retiring', 'aborting'].includes(roll?.phase ?? '');
  const beside = leaving ? 'leaving' : slot?.ready ? 'ready' : 'starting';
  const standing = standingOf(cluster);
  const active = standing === 'notReady' ? 'active' : 'serving';
  const seen = name === activeSlot ? active : slot || running.length > 0 ? beside : 'empty';
  const state = standing === 'unknown' ? standing : seen;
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
      <p class="quiet">{running.join(', ')}</p>
    </section>
  );
}

/** The front, and its connections on each of the two slots. */
export function Slots({ cluster }: { cluster: ClusterStatus }): VNode {
  return (
    <div class="slots">
      <p class="front">
        Front on port {cluster.port ?? 'unknown'}:{' '}
        {standingOf(cluster) === 'unknown'
          ? 'it is unknown where new connections go'
          : `new connections go ${cluster.frontBackend ? `to slot ${cluster.activeSlot}` : 'nowhere'}`}
      </p>
      <Slot name="a" cluster={cluster} />
      <Slot name="b" cluster={cluster} />
    </div>
  );
}
