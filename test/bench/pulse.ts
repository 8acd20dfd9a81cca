import { text } from 'node:stream/consumers';
import { http2 } from '../../shared/kube/load/transports.ts';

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
