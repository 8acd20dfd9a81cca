import { text } from 'node:stream/consumers';
import { http2 } from '../../shared/kube/load/transports.ts';
import { sleep } from '../../shared/system/time.ts';
import { interrupted } from './stage.ts';

const collection = '/apis/apps/v1/namespaces/default/deployments';
const labels = { app: 'probe' };

/**
 * Measures the time without controllers as a user meets it: it changes a Deployment again and again,
 * and notes the longest time between two changes that the controller has acted on.
 */
export async function probeControllers(endpoint) {
  const transport = http2(endpoint, () => {});
  async function send(method, path, body) {
    const contentType = method === 'PATCH' ? 'application/merge-patch+json' : undefined;
    const response = await transport.send({ method, path, contentType, body: body && JSON.stringify(body) });
    const answer = await text(response.body);
    if (response.status >= 300) throw new Error(answer);
    return JSON.parse(answer);
  }
  await send('POST', collection, {
    metadata: { name: 'probe' },
    spec: {
      replicas: 0,
      selector: { matchLabels: labels },
      template: { metadata: { labels }, spec: { containers: [{ name: 'none', image: 'none' }] } },
    },
  });

  let actedAt = performance.now();
  let longestMs = 0;
  let acts = 0;
  let stopped = false;
  const running = (async () => {
    for (let change = 11; !stopped; change++) {
      try {
        let deployment = await send('PATCH', `${collection}/probe`, {
          spec: { revisionHistoryLimit: change },
        });
        const { generation } = deployment.metadata;
        while (!stopped && !(deployment.status.observedGeneration >= generation)) {
          await sleep(25);
          deployment = await send('GET', `${collection}/probe`);
        }
        longestMs = Math.max(longestMs, performance.now() - actedAt);
        actedAt = performance.now();
        acts++;
      } catch {
        // The baselines take the API away. That time counts too.
        await sleep(25);
      }
    }
  })();

  return {
    /** Waits for the controller to act again, and returns the longest interval since the last call. */
    async take() {
      for (const before = acts; acts < before + 2; ) await sleep(50, interrupted);
      const taken = Math.round(longestMs);
      longestMs = 0;
      return taken;
    },
    async stop() {
      stopped = true;
      await running;
      await send('DELETE', `${collection}/probe`);
      transport.close();
    },
  };
}
