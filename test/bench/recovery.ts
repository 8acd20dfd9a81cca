// Times how long a cluster's front is away after a SIGKILL, beside the start of a bare Node in the same run.
import { parseArgs } from 'node:util';
import { execa } from 'execa';
import { table } from '../../cli/terminal/output.ts';
import { serviceNames } from '../../shared/contract/subjects.ts';
import { acceptsConnections } from '../../shared/system/ports.ts';
import { becomes, sleep } from '../../shared/system/time.ts';
import { Installation } from '../support/installation.ts';
import { median, timed } from './ratio.ts';
import { cluster, interrupted } from './stage.ts';

const { values: options } = parseArgs({ options: { kills: { type: 'string', default: '10' } } });

const targetMs = 1000;
/** A process that is killed sooner after its start counts as one that cannot start, and has to wait. */
const restMs = 5500;
const cases = [
  { victims: ['relay'] },
  { victims: ['relay'], withoutNats: true },
  { victims: ['front-agent', 'relay'] },
  { victims: ['front-agent', 'relay'], withoutNats: true },
  { victims: [...serviceNames, 'nats-server', 'relay'], name: 'NATS, all services, relay' },
];

const baton = new Installation();
baton.upFlags = [];
const routes = async () =>
  JSON.stringify((await baton.relay.send('list', {})).map(({ connections, ...route }) => route));

/** From the kill to the answer to a request through the front. */
async function recover(victims) {
  const { port } = baton.record(cluster).front;
  const before = await routes();
  const ms = await timed(async () => {
    await baton.kill(...victims);
    if (!(await becomes(() => acceptsConnections(port), 30_000))) throw new Error('the front stays away');
    await baton.kube(cluster, '/version');
  });
  await sleep(victims.length > 1 ? restMs : 500, interrupted);
  if ((await routes()) !== before) throw new Error('the routes have changed');
  return ms;
}

try {
  await baton.up();
  await baton.apply({ name: cluster, front: 'passthrough' });
  const rows = [];
  for (const { victims, withoutNats, name = victims.join(', ') } of cases) {
    await sleep(restMs, interrupted);
    // A dead NATS would be started again.
    if (withoutNats) baton.signal('nats-server', 'SIGSTOP');
    const [times, bare] = [[], []];
    for (let count = 0; count < Number(options.kills); count++) {
      bare.push(await timed(() => execa(process.execPath, ['-e', ''])));
      times.push(await recover(victims));
    }
    baton.signal('nats-server', 'SIGCONT');
    const [usual, longest] = [median(times), Math.max(...times)];
    const ratio = (usual / median(bare)).toFixed(1);
    rows.push([
      name,
      withoutNats ? 'frozen' : 'up',
      usual,
      longest,
      ratio,
      longest < targetMs ? 'met' : 'MISSED',
    ]);
    if (longest >= targetMs) process.exitCode = 1;
  }
  console.log(table([['killed', 'NATS', 'median ms', 'longest ms', 'x a bare Node', 'within 1 s'], ...rows]));
} finally {
  baton.signal('nats-server', 'SIGCONT');
  await baton.destroy();
}
