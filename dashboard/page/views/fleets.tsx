import type { VNode } from 'preact';
import type { FleetMember, FleetSummary } from '../../../shared/contract/fleet.ts';
import { adviceOnFleet } from '../advice.ts';
import type { Model } from '../model.ts';
import { Badge, Commands } from '../parts.tsx';
import { links } from '../routes.ts';
import { moment } from '../time.ts';

function Wave({
  wave,
  members,
  present,
}: {
  wave: number | undefined;
  members: FleetMember[];
  present: boolean;
}): VNode {
  return (
    <li aria-current={present ? 'step' : undefined}>
      <h3>{wave === undefined ? 'Left out' : wave === 0 ? 'Canary' : `Wave ${wave}`}</h3>
      {members.map(({ cluster, roll, state, toVersion, error }) => (
        <p key={cluster}>
          <a href={roll && state !== 'pending' ? links.roll(cluster, roll) : links.cluster(cluster)}>
            {cluster}
          </a>{' '}
          <Badge text={state} /> <span class="quiet">{error ?? toVersion}</span>
        </p>
      ))}
    </li>
  );
}

function Fleet({ fleet }: { fleet: FleetSummary }): VNode {
  const { id, selector, phase, outcome, error, clusters, unreachable, soakUntil, reason } = fleet;
  const waves = [...new Set(clusters.map(({ wave }) => wave))].sort((a = 0, b = 0) => a - b);
  return (
    <section aria-label={`Fleet roll ${id}`}>
      <h2>
        {id} <Badge text={outcome ?? phase} />
      </h2>
      <p class="quiet">
        {[
          selector,
          `started ${moment(fleet.startedAt)}`,
          phase === 'soaking' && soakUntil && `soaking until ${moment(soakUntil)}`,
          reason,
        ]
          .filter(Boolean)
          .join(' · ')}
      </p>
      {error && <p class="problem">{error}</p>}
      {unreachable.length > 0 && <p class="problem">Their hosts did not answer: {unreachable.join(', ')}</p>}
      <ol class="waves">
        {waves.map((wave) => (
          <Wave
            key={wave}
            wave={wave}
            members={clusters.filter((each) => each.wave === wave)}
            present={!outcome && wave === fleet.wave}
          />
        ))}
      </ol>
      <Commands advice={adviceOnFleet(fleet)} />
    </section>
  );
}

export function Fleets({ model }: { model: Model }): VNode {
  const fleets = [...model.fleets.values()].sort((a, b) => b.startedAt.localeCompare(a.startedAt));
  if (fleets.length === 0)
    return (
      <Commands
        advice={[
          {
            to: 'No fleet has been rolled. See its waves first',
            command: 'baton fleet roll -l env=prod --to VERSION --dry-run',
          },
        ]}
      />
    );
  return (
    <>
      {fleets.map((fleet) => (
        <Fleet key={fleet.id} fleet={fleet} />
      ))}
    </>
  );
}
