// The pass-through front's cost, beside HAProxy's and beside none.
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { execa } from 'execa';
import { connectionLimit } from '../../../services/front-agent/relay/capacity.ts';
import { serverPort } from '../../../shared/host/record.ts';
import { loopback } from '../../../shared/system/ports.ts';
import { sleep } from '../../../shared/system/time.ts';
import { startHaproxy, startRelay } from '../proxies.ts';
import { alternate, ratioRow } from '../ratio.ts';
import { cluster, interrupted, staged } from '../stage.ts';
import { cpuMs, pssMegabytes } from '../usage.ts';

const seconds = 2;
/** Fewer where a process may not have two descriptors for each. */
const idleConnections = Math.min(10_000, 100 * Math.floor(connectionLimit() / 100));
const maps = '/api/v1/namespaces/default/configmaps';

/** Returns how many requests were answered. */
async function wrk(port, path, ...flags) {
  const url = `https://${loopback}:${port}${path}`;
  const { stdout } = await execa('wrk', ['-t1', '-c16', `-d${seconds}s`, ...flags, url], {
    cancelSignal: interrupted,
  });
  if (/Non-2xx|Socket errors/.test(stdout)) throw new Error(`requests failed:\n${stdout}`);
  return Number(/(\d+) requests in/.exec(stdout)[1]);
}

/** wrk has no client certificates. */
async function publishMaps(baton) {
  const post = (path, body) => baton.kube(cluster, path, { method: 'POST', body });
  await post(maps, { metadata: { name: 'small' }, data: { text: 'x' } });
  await post(maps, { metadata: { name: 'large' }, data: { text: 'x'.repeat(1e6) } });
  await post('/apis/rbac.authorization.k8s.io/v1/namespaces/default/rolebindings', {
    metadata: { name: 'anonymous' },
    roleRef: { kind: 'ClusterRole', name: 'view' },
    subjects: [{ kind: 'User', name: 'system:anonymous' }],
  });
  await sleep(3000);
}

async function trafficRows(stage, rounds) {
  const baton = await stage.baton({ front: 'passthrough' });
  await publishMaps(baton);
  const record = baton.record(cluster);
  const slot = serverPort(record);
  const [relay, haproxy] = [await startRelay(stage, slot), await startHaproxy(stage, slot)];
  const kinds = {
    small: [`${maps}/small?resourceVersion=0`],
    '1 MB': [`${maps}/large?resourceVersion=0`],
    'new TLS connection': [`${maps}/small?resourceVersion=0`, '-HConnection: close'],
  };
  const rows = [];
  for (const [kind, request] of Object.entries(kinds)) {
    const through = (proxy) => async () => {
      const before = cpuMs([proxy]);
      const requests = await wrk(proxy.port, ...request);
      return (1000 * (cpuMs([proxy]) - before)) / requests;
    };
    const sides = { ours: through(relay), theirs: through(haproxy) };
    await alternate(2, sides);
    const what = `Relay CPU per request: ${kind}`;
    rows.push(
      ratioRow({
        what,
        baseline: 'HAProxy in TCP mode',
        unit: 'µs',
        target: 1.25,
        goal: 1,
        ...(await alternate(rounds, sides)),
      }),
    );
  }
  const rate = (port) => async () => (await wrk(port, `${maps}/small`)) / seconds;
  const sides = { ours: rate(record.front.port), theirs: rate(slot) };
  await alternate(1, sides);
  const rates = await alternate(2 * rounds + 1, sides);
  const what = 'API throughput through the pass-through front';
  return [
    ...rows,
    ratioRow({
      what,
      baseline: 'direct to the slot',
      unit: 'a second',
      atLeast: true,
      target: 0.9,
      goal: 0.98,
      ...rates,
    }),
  ];
}

const idleMemory = (start) => () =>
  staged(async (stage) => {
    const echo = createServer((socket) => socket.on('error', () => {}).pipe(socket));
    await once(echo.listen(0, loopback, 4096), 'listening');
    stage.defer(() => echo.close());
    const proxy = await start(stage, echo.address().port, idleConnections);
    async function open() {
      const socket = connect(proxy.port, loopback);
      // A reset leaves no port in TIME_WAIT for the next round.
      stage.defer(() => socket.resetAndDestroy());
      socket.write('hello');
      await once(socket, 'data');
    }
    for (let count = 0; count < idleConnections; count += 100)
      await Promise.all(Array.from({ length: 100 }, open));
    await sleep(1000, interrupted);
    return pssMegabytes([proxy]);
  });

export async function run(_, { rounds }) {
  const traffic = await staged((stage) => trafficRows(stage, rounds));
  const memory = await alternate(rounds, { ours: idleMemory(startRelay), theirs: idleMemory(startHaproxy) });
  const what = `Relay memory with ${idleConnections.toLocaleString('en')} idle connections`;
  return [...traffic, ratioRow({ what, baseline: 'HAProxy', unit: 'MB', target: 3, goal: 1.5, ...memory })];
}
