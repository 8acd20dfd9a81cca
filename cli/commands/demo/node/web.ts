// The web application, and the client that calls it.
import { get } from 'node:http';
import { text } from 'node:stream/consumers';
import { type Counts, Tally } from '../../../../shared/kube/load/tally.ts';
import { messageOf } from '../../../../shared/system/errors.ts';
import { sleep, timestamp } from '../../../../shared/system/time.ts';

export const webImage = 'localhost/web:demo';
export const replicas = 2;
export const webPods = '/api/v1/namespaces/default/pods?labelSelector=app%3Dweb';

const serviceAddress = '10.96.0.80';
const timeoutMs = 5000;
const pauseMs = 10;

const labels = { app: 'web' };
const metadata = { name: 'web', namespace: 'default' };
const server = 'http.createServer((_, response) => response.end(os.hostname())).listen(8080)';
const container = { name: 'web', image: webImage, command: ['node', '-e', server] };

export const webObjects = [
  {
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    metadata,
    spec: {
      replicas,
      selector: { matchLabels: labels },
      template: { metadata: { labels }, spec: { containers: [container] } },
    },
  },
  {
    apiVersion: 'v1',
    kind: 'Service',
    metadata,
    spec: { clusterIP: serviceAddress, selector: labels, ports: [{ port: 80, targetPort: 8080 }] },
  },
];

/** One request on a new connection, which must therefore pass kube-proxy's present rules. It returns the body. */
export function call(url = `http://${serviceAddress}/`): Promise<string> {
  return new Promise((resolve, reject) => {
    get(url, { agent: false, signal: AbortSignal.timeout(timeoutMs) }, (response) => {
      if (response.statusCode === 200) resolve(text(response));
      else reject(new Error(`${url} answered ${response.resume().statusCode}`));
    }).on('error', reject);
  });
}

export type Calls = Pick<Counts, 'requests' | 'failures' | 'longestGapMs' | 'errors'>;

/** Calls the Service until `stop` aborts, and never retries. An answer counts only if it is the name of one of `pods`. */
export async function callUntil(stop: AbortSignal, pods: string[], url?: string): Promise<Calls> {
  const tally = new Tally();
  let answeredAt = performance.now();
  while (!stop.aborted) {
    tally.counts.requests++;
    try {
      const answer = await call(url);
      if (!pods.includes(answer)) throw new Error(`"${answer}" is none of the pods that were running`);
      tally.gap(performance.now() - answeredAt);
      answeredAt = performance.now();
    } catch (error) {
      tally.failed(timestamp(), messageOf(error));
    }
    await sleep(pauseMs);
  }
  const { requests, failures, longestGapMs, errors } = tally.counts;
  return { requests, failures, longestGapMs, errors };
}
