// Clients that run in a pod, with its service account, and never retry. The arguments name the kinds of request to
// make. Port 8080 answers with what has happened so far.
import { readFileSync } from 'node:fs';
import http from 'node:http';
import https from 'node:https';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';

const secret = (name) => readFileSync(`/var/run/secrets/kubernetes.io/serviceaccount/${name}`, 'utf8');
const keptAlive = () => new https.Agent({ keepAlive: true });
const configMaps = '/api/v1/namespaces/default/configmaps';

function send(url, { body, ...options }) {
  return new Promise((resolve, reject) => {
    const request = (url.startsWith('https') ? https : http).request(url, options, async (response) => {
      if (response.statusCode < 300) resolve(response);
      else reject(new Error(`${response.statusCode} ${await text(response).catch(String)}`));
    });
    request.on('error', reject).end(body);
  });
}

/** With no agent, a request looks the name up and opens a connection of its own. */
function api(path, { agent = false, signal = AbortSignal.timeout(30_000), ...options } = {}) {
  const headers = {
    authorization: `Bearer ${secret('token')}`,
    'content-type': 'application/apply-patch+yaml',
  };
  return send(`https://kubernetes.default${path}`, {
    ca: secret('ca.crt'),
    headers,
    agent,
    signal,
    ...options,
  });
}

function writer(name, agent) {
  let [count, stamp] = [0, undefined];
  return async () => {
    const object = { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name }, data: { count: `${++count}` } };
    const options = { method: 'PATCH', body: JSON.stringify(object), agent };
    const { metadata } = JSON.parse(
      await text(await api(`${configMaps}/${name}?fieldManager=client`, options)),
    );
    if (metadata.annotations?.admitted === stamp) throw new Error('the webhook did not see the write');
    stamp = metadata.annotations.admitted;
  };
}

function reader(get, ...wanted) {
  return async () => {
    const answer = await text(await get());
    if (!wanted.every((word) => answer.includes(word))) throw new Error(`an incomplete answer: ${answer}`);
  };
}

const agents = { metrics: keptAlive(), kubelet: keptAlive() };
const kinds = {
  keptAlive: writer('kept-alive', keptAlive()),
  fresh: writer('fresh'),
  metrics: reader(
    () => api('/apis/metrics.k8s.io/v1beta1/nodes', { agent: agents.metrics }),
    'node-1',
    'node-2',
  ),
  kubelet: reader(() => api('/api/v1/nodes/node-2/proxy/healthz', { agent: agents.kubelet }), 'ok'),
  service: reader(() => send('http://web', { agent: false, signal: AbortSignal.timeout(30_000) }), 'node-2'),
};

const tally = { succeeded: { watch: 0 }, errors: [] };
const fail = (kind, { message }) => tally.errors.push(`${new Date().toISOString()} ${kind}: ${message}`);

async function repeat(kind) {
  tally.succeeded[kind] = 0;
  for (;;) {
    await kinds[kind]().then(
      () => tally.succeeded[kind]++,
      (error) => fail(kind, error),
    );
    await sleep(50);
  }
}

/** One watch that is never opened again, and must see each count of the kept-alive writer in turn. */
async function watch(response) {
  let last = 0;
  for await (const line of createInterface(response)) {
    const count = Number(JSON.parse(line).object.data?.count);
    if (count === last + 1) tally.succeeded.watch++;
    else fail('watch', new Error(`after ${last} came ${line}`));
    last = count;
  }
  throw new Error('it has ended');
}

const events = await api(`${configMaps}?watch&timeoutSeconds=86400&fieldSelector=metadata.name=kept-alive`, {
  signal: null,
});
watch(events).catch((error) => fail('watch', error));
for (const kind of process.argv.slice(2)) repeat(kind);
http.createServer((_, response) => response.end(JSON.stringify(tally))).listen(8080);
