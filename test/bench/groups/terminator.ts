// The terminating front's CPU, beside the server's for the same requests.
import { text } from 'node:stream/consumers';
import { terminatorsOf } from '../../../shared/host/terminator/client.ts';
import { http2 } from '../../../shared/kube/load/transports.ts';
import { ratioRow } from '../ratio.ts';
import { cluster, interrupted } from '../stage.ts';
import { cpuMs } from '../usage.ts';

const [streams, requests] = [16, 6400];

export async function run(stage, { rounds }) {
  const baton = await stage.baton({ front: 'terminate' });
  const transport = http2(baton.endpoint(cluster), () => {});
  stage.defer(transport.close);
  const front = [...baton.processes('relay'), ...terminatorsOf(baton.layout, cluster).map(({ id }) => id)];
  const server = [baton.member(cluster, 'kube-apiserver').instance];

  async function read() {
    for (let count = 0; count < requests / streams; count++) {
      interrupted.throwIfAborted();
      const { status, body } = await transport.send({ method: 'GET', path: '/api/v1/namespaces/default' });
      const answer = await text(body);
      if (status !== 200) throw new Error(answer);
    }
  }
  const burst = () => Promise.all(Array.from({ length: streams }, read));

  await burst();
  await burst();
  const [ours, theirs] = [[], []];
  for (let round = 0; round < rounds; round++) {
    const before = [cpuMs(front), cpuMs(server)];
    await burst();
    ours.push((1000 * (cpuMs(front) - before[0])) / requests);
    theirs.push((1000 * (cpuMs(server) - before[1])) / requests);
  }
  const what = "Terminating front's CPU per small request";
  return [
    ratioRow({ what, baseline: "the apiserver's own", unit: 'µs', ours, theirs, target: 0.5, goal: 0.25 }),
  ];
}
