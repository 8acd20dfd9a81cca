// Hosts that answer every command at once, on a real NATS.
import { announce } from '../../shared/bus/discovery.ts';
import { serve } from '../../shared/bus/serve.ts';
import { clusterSpec } from '../../shared/contract/cluster-file.ts';
import { hostVerbs } from '../../shared/contract/host.ts';
import { subjects } from '../../shared/contract/subjects.ts';
import { createLogger } from '../../shared/system/log.ts';
import { healthyHost } from '../rolls/support.ts';

const front = { port: 6443, bindAddress: '127.0.0.1', advertiseAddress: '127.0.0.1' };
const log = createLogger('simulated-host');

export async function simulateHost(bus, host, clusters) {
  const answers = {
    ...healthyHost,
    room: { availableBytes: 0, clusters },
    claim: { fence: 1, known: false },
    describe: ({ cluster }) => ({
      spec: clusterSpec.parse({
        name: cluster,
        distribution: 'kubernetes',
        version: 'v1.33.4',
        store: { kind: 'etcd' },
      }),
      state: 'running',
      front,
    }),
  };
  const handlerOf = (answer) => async (input) =>
    typeof answer === 'function' ? answer(input, { now: Date.now() }) : answer;
  const handlers = Object.fromEntries(
    Object.entries(answers).map(([verb, answer]) => [verb, handlerOf(answer)]),
  );
  for (const [service, verbs] of Object.entries(hostVerbs))
    serve(bus, subjects.host(host, service), verbs, handlers, log, { onHost: `${service} on host ${host}` });
  await announce(bus, { name: 'slot-placer', host, pid: process.pid });
}
