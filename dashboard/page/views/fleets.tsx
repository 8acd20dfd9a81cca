import type { VNode } from 'preact';
import type { FleetMember, FleetSummary } from '../../../shared/contract/fleet.ts';
import { advise } from '../advice/command.ts';
import { adviceOnFleet } from '../advice/fleet.ts';
import { Commands } from '../commands.tsx';
import type { Model } from '../model.ts';
import { Author, Badge, Facts, Problem, Unread } from '../parts.tsx';
import { links } from '../routes.ts';
import { moment } from '../time.ts';
import { Prose } from '../words.tsx';

/** Only a cluster whose roll has begun has a page for that roll. */
function linkOf({ cluster, roll, state, action = 'roll' }: FleetMember): string {
  const hasBegun = action === 'roll' && ['rolling', 'succeeded', 'failed'].includes(state);
  return roll && hasBegun ? links.roll(cluster, roll) : links.cluster(cluster);
}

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
      {members.map((member) => (
        <p key={member.cluster}>
          <a href={linkOf(member)}>{member.cluster}</a> <Badge text={member.state} />{' '}
          <span class="quiet">
            <Prose text={member.error ?? member.toVersion} />
          </span>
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
      <Facts
        facts={[
          ['selector', selector],
          ['files', fleet.files],
          ['started', moment(fleet.startedAt)],
          ['soaking until', phase === 'soaking' && soakUntil && moment(soakUntil)],
          ['author', <Author key="author" of={fleet} />],
          ['reason', reason && <Prose key="reason" text={reason} />],
          ...(fleet.decisions ?? []).map((each): [string, VNode] => [
            each.verb,
            <>
              {moment(each.at)}, by <Author of={each} />
            </>,
          ]),
        ]}
      />
      {error && <Problem text={error} />}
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
  if (model.mayReadFleets === false)
    return <p>This login is limited to some clusters, so it may not read fleet rolls.</p>;
  if (fleets.length === 0 && !model.mayReadFleets) return <Unread model={model} what="the fleet rolls" />;
  if (fleets.length === 0) {
    const dryRun = ['fleet', 'roll', '-l', 'env=prod', '--to', 'VERSION', '--dry-run'];
    return <Commands advice={[advise('No fleet has been rolled. See its waves first', ...dryRun)]} />;
  }
  return (
    <>
      {fleets.map((fleet) => (
        <Fleet key={fleet.id} fleet={fleet} />
      ))}
    </>
  );
}
