// A fleet roll of real control planes, by two schedulers.
import { availableParallelism } from 'node:os';
import { testedVersions } from '../../../shared/contract/support.ts';
import { availableMemory, slotBytes } from '../../../shared/system/memory.ts';
import { becomes, unlessAborted } from '../../../shared/system/time.ts';
import { batonPath } from '../../support/installation.ts';
import { pulse } from '../pulse.ts';
import { countRow } from '../ratio.ts';
import { interrupted } from '../stage.ts';
import { cpuMs } from '../usage.ts';

const atOnce = 2;
/** Room for the rolling slots, Baton and the benchmark. */
const spareSlots = atOnce + 2;

/** Each takes most of a minute to make and to upgrade, and the group has a quarter of an hour. */
const clustersPerCore = 5;
const [older, newer] = testedVersions.slice(-2);

const asManyAsFit = () =>
  Math.min(Math.floor(availableMemory() / slotBytes) - spareSlots, clustersPerCore * availableParallelism());

export async function run(stage, { clusters = asManyAsFit() }) {
  const baton = await stage.baton();
  stage.spawn(process.execPath, [batonPath, 'service', 'roll-scheduler'], { env: baton.env });
  await baton.json('tools', 'install', `kubernetes@${newer}`);
  const names = Array.from({ length: clusters }, (_, index) => `bench-${index}`);
  async function create(queue) {
    for (let name = queue.pop(); name && !interrupted.aborted; name = queue.pop())
      await baton.apply({ name, version: older, labels: { fleet: 'bench' } });
  }
  const queue = [...names];
  await Promise.all(Array.from({ length: atOnce }, () => create(queue)));
  if (!(await becomes(() => baton.processes('roll-scheduler').length === 2, 5000, interrupted)))
    throw new Error('there are not two schedulers');

  const pulses = names.map((name) => pulse(baton.endpoint(name), 500));
  for (const stop of pulses) stage.defer(stop);
  const limits = {
    'wave-size': 10,
    'max-parallel': atOnce,
    'max-per-host': atOnce,
    'failure-budget': clusters,
    soak: '0s',
  };
  const flags = Object.entries(limits).map(([flag, value]) => `--${flag}=${value}`);
  const rolling = baton.run(
    'fleet',
    'roll',
    '-l',
    'fleet=bench',
    '--to',
    newer,
    '--allow-minor',
    '--json',
    ...flags,
  );
  const { stdout } = await unlessAborted(rolling, interrupted);
  const samples = (await Promise.all(pulses.map((stop) => stop()))).flat();
  const { clusters: members, startedAt, doneAt, error } = JSON.parse(stdout);
  if (!members) throw new Error(error);
  const failed = members.filter(({ state }) => state !== 'succeeded');
  for (const member of failed) console.error(`${member.cluster}: ${member.error}`);
  console.error(
    `the schedulers' CPU: ${baton
      .processes('roll-scheduler')
      .map((each) => `${Math.round(cpuMs([each]))} ms`)
      .join(' and ')}`,
  );
  const seconds = Math.round((Date.parse(doneAt) - Date.parse(startedAt)) / 1000);
  return [
    countRow(
      `Failed rolls in a fleet roll from ${older} to ${newer}, which took ${seconds} s`,
      failed.length,
      clusters,
    ),
    countRow(
      'Failed requests in that fleet roll',
      samples.filter((each) => each.failed).length,
      samples.length,
    ),
  ];
}
