import { text } from 'node:stream/consumers';
import { Tally } from '../../shared/kube/load/tally.ts';
import { http2 } from '../../shared/kube/load/transports.ts';
import { Watcher } from '../../shared/kube/load/watcher.ts';

/** Reads an object at a steady rate, without waiting for the last answer. Returns a function that stops and gives the samples. */
export function pulse(endpoint, everyMs) {
  const transport = http2(endpoint, () => {});
  const start = performance.now();
  const samples = [];
  async function sample() {
    const sent = performance.now();
    const failed = await transport
      .send({ method: 'GET', path: '/api/v1/namespaces/default' })
      .then(({ status, body }) => text(body).then(() => status !== 200))
      .catch(() => true);
    return { atMs: sent - start, ms: performance.now() - sent, failed };
  }
  const timer = setInterval(() => samples.push(sample()), everyMs);
  return () => {
    clearInterval(timer);
    return Promise.all(samples).finally(transport.close);
  };
}

/** Keeps watches open, each on a connection of its own. Returns a function that stops and gives the times at which one was ended. */
export function watchEnds(endpoint, watches) {
  const [start, stop, ends] = [performance.now(), new AbortController(), []];
  const tally = Object.assign(new Tally(), { watchEnded: () => ends.push(performance.now() - start) });
  const transports = Array.from({ length: watches }, () => http2(endpoint, () => {}));
  for (const transport of transports)
    void new Watcher('/api/v1/namespaces/default/configmaps', transport, tally).run(stop.signal);
  return () => {
    stop.abort();
    for (const transport of transports) transport.close();
    return ends;
  };
}
