import { expect, test } from 'vitest';
import { program } from '../../cli/program.ts';
import { adviceOnCluster, adviceOnRoll } from '../../dashboard/page/advice/cluster.ts';
import { adviceOnFleet } from '../../dashboard/page/advice/fleet.ts';
import { adviceOnReport } from '../../dashboard/page/advice/report.ts';
import { fleetRequest } from '../../shared/contract/fleet.ts';
import { cluster, haltedFleet, report, rollingCluster, thirtyClusters } from './scenes.ts';

const commandsIn = (advice) => advice.map((each) => each.command);
const refusal = (fields) =>
  report('r1', { outcome: 'refused', errorCode: 'CheckFailed', asked: {}, ...fields });
const everyTarget = {
  version: 'v1.37.3',
  acrossMinors: true,
  via: ['v1.35.2', 'v1.36.1'],
  kine: '/opt/kine',
};
const leg = (host, outcome, to, action) => ({ host, outcome, to, action });

const reports = [
  [{ action: 'create' }, 'baton apply -f FILE'],
  [{ action: 'delete' }, 'baton delete prod'],
  [{ action: 'restore' }, 'baton backups prod'],
  [{ errorCode: 'Superseded' }, 'baton status prod'],
  [{ errorCode: 'ProtocolMismatch' }, 'baton host upgrade'],
  [{ errorCode: 'Expired' }, 'baton status prod'],
  [{ errorCode: 'Cancelled' }, 'baton status prod'],
  [{ asked: undefined }, 'baton status prod'],
  [{ action: 'catchUp' }, 'baton status prod'],
  [{ generation: 3 }, 'baton apply -f FILE --diff'],
  [{ action: 'rollback', errorCode: 'NoWayBack' }, 'baton plan prod --rollback'],
  [{ action: 'finalize' }, 'baton plan prod --finalize'],
  [{ action: 'rotate', asked: { of: 'ca', finish: true } }, 'baton rotate prod ca --finish'],
  [{ kind: 'link', asked: { service: 'openbao' } }, 'baton roll prod --service openbao'],
  [
    { asked: { ...everyTarget, force: true, reversible: false } },
    'baton plan prod --to v1.37.3 --across-minors --via v1.35.2 v1.36.1 --kine /opt/kine --force --no-reversible',
  ],
  [
    { outcome: 'aborted', to: 'b', legs: [leg('east', 'succeeded', 'b'), leg('west', 'aborted', 'a')] },
    'baton logs prod --slot a --host west',
  ],
  [
    {
      outcome: 'rolledBack',
      legs: [leg(undefined, 'succeeded', 'b'), leg(undefined, 'succeeded', 'a', 'rollback')],
    },
    'baton logs prod --slot b',
  ],
];

test.each(reports)(
  'after a report with %j, the dashboard offers %s and no plan of another roll',
  (fields, wanted) => {
    const commands = commandsIn(adviceOnReport(refusal(fields)));
    expect(commands).toContain(wanted);
    expect(commands.filter((each) => each.includes(' plan ') && each !== wanted)).toEqual([]);
  },
);

test("a slot's logs are not offered while another roll uses that slot", () => {
  const aborted = report('r1', { outcome: 'aborted', to: 'b' });
  expect(commandsIn(adviceOnReport(aborted, [], rollingCluster('prod', 'placing')))).toEqual([
    'baton status prod',
  ]);
});

test('a promote is offered for a wait for a window, and not for a wait for a host', () => {
  const offered = (roll) => commandsIn(adviceOnRoll(rollingCluster('prod', 'waiting', { roll }), 'spring'));
  expect(offered({ until: '2027-01-16T02:00:00Z' })).toContain('baton promote prod --id spring');
  expect(offered({})).toEqual(['baton abort prod --id spring', 'baton watch prod']);
});

// Loading every verb is the slow part, and no test's time should include it.
await program();

test('the command line takes every command that is offered', async () => {
  const roll = { soak: '1m', idleBound: '0s', watch: '0s', now: true, force: true, reversible: false };
  const { id, selector, ...asked } = fleetRequest.parse({ id: 'f', selector: 'a', to: ['v1.37.3'], roll });
  const advice = [
    ...reports.flatMap(([fields]) => adviceOnReport(refusal(fields))),
    ...[
      ...thirtyClusters(),
      rollingCluster('prod', 'paused'),
      cluster('prod', { previousVersion: 'v1.36.1' }),
    ].flatMap(adviceOnCluster),
    ...[
      { asked },
      { files: 2 },
      ...['rolling', 'paused', 'stopping'].map((phase) => ({ phase, id: '-x' })),
    ].flatMap((fields) => adviceOnFleet(haltedFleet(fields))),
  ];
  const commands = [...new Set(commandsIn(advice))];
  const taken = [];
  for (const command of commands) {
    const words = command.split(' ').slice(1);
    const baton = await program(words);
    const leavesOf = (each) => (each.commands.length > 0 ? each.commands.flatMap(leavesOf) : [each]);
    for (const leaf of leavesOf(baton)) leaf.action(() => void taken.push(command));
    await baton.parseAsync(words, { from: 'user' });
  }
  expect(taken).toEqual(commands);
});
