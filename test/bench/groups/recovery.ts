// Times how long a cluster's front is away after a SIGKILL, beside the start of a bare Node.
import { execa } from 'execa';
import { serviceNames } from '../../../shared/contract/subjects.ts';
import { terminatorName } from '../../../shared/host/terminator/client.ts';
import { lastingProblem, sleep } from '../../../shared/system/time.ts';
import { ratioRow, timed } from '../ratio.ts';
import { cluster, interrupted } from '../stage.ts';

const targetMs = 1000;
/** A process that is killed sooner after its start counts as one that cannot start, and has to wait. */
const restMs = 5500;
const cases = [
  { name: 'the terminator', victims: [terminatorName(cluster)] },
  { name: 'the relay', victims: ['relay'] },
  { name: 'the relay, with NATS frozen', victims: ['relay'], withoutNats: true },
  { name: 'the relay and front-agent', victims: ['front-agent', 'relay'] },
  {
    name: 'the relay and front-agent, with NATS frozen',
    victims: ['front-agent', 'relay'],
    withoutNats: true,
  },
  { name: 'the relay, all services and NATS', victims: [...serviceNames, 'nats-server', 'relay'] },
];

/** From the kill to the answer to a request through the front. */
async function recover(baton, victims) {
  if (victims.some((name) => baton.processes(name).length === 0))
    throw new Error(`not all of ${victims} run`);
  const ask = () => baton.kube(cluster, '/version').then(() => undefined);
  return timed(async () => {
    await baton.kill(...victims);
    const problem = await lastingProblem(ask, 30_000, interrupted);
    if (problem) throw new Error(`the front stays away: ${problem}`);
  });
}

export async function run(stage, { rounds }) {
  const baton = await stage.baton({}, { upFlags: [] });
  stage.defer(() => baton.signal('nats-server', 'SIGCONT'));
  const rows = [];
  for (const { name, victims, withoutNats } of cases) {
    // A dead NATS would be started again.
    if (withoutNats) baton.signal('nats-server', 'SIGSTOP');
    const [ours, theirs] = [[], []];
    for (let round = 0; round < rounds; round++) {
      await sleep(restMs, interrupted);
      theirs.push(await timed(() => execa(process.execPath, ['-e', ''])));
      ours.push(await recover(baton, victims));
    }
    baton.signal('nats-server', 'SIGCONT');
    const longest = Math.max(...ours);
    const row = ratioRow({
      what: `Recovery from a kill of ${name}`,
      baseline: 'the start of a bare Node',
      unit: 'ms',
      ours,
      theirs,
    });
    rows.push({
      ...row,
      result: `${row.result}; at most ${longest} ms`,
      target: `${targetMs} ms`,
      verdict: longest < targetMs ? 'met' : 'MISSED',
    });
  }
  return rows;
}
