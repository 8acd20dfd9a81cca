import { text } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { execa } from 'execa';
import { http1 } from '../../shared/kube/load/transports.ts';
import { becomes } from '../../shared/system/time.ts';
import { kubectlProgram } from './host/kubectl.ts';

/**
 * The clients that a pass-through front cannot protect: a `/version` loop with no pause, Python's http.client, and
 * `kubectl get -w` on Python's counting and on a resource that stays quiet until the end. `finish` says what they noticed.
 */
export async function startTouchyClients(baton, cluster, kubectl = kubectlProgram) {
  await kubectl.install();
  const endpoint = baton.endpoint(cluster);
  const create = (resource, metadata) =>
    baton.kube(cluster, `/api/v1/namespaces/default/${resource}`, { method: 'POST', body: { metadata } });
  const { metadata } = await create('configmaps', { generateName: 'touchy-', labels: { count: '0' } });
  const first = await create('limitranges', { generateName: 'first-' });

  function kubectlWatch(...args) {
    const env = { HOME: baton.layout.root, KUBECONFIG: baton.layout.pki(cluster, 'admin.kubeconfig') };
    const child = execa(kubectl.program, ['get', '--watch', '--no-headers', ...args], {
      env,
      extendEnv: false,
      reject: false,
    });
    const watch = { child, output: '' };
    child.stdout.on('data', (chunk) => {
      watch.output += chunk;
    });
    return watch;
  }
  const busy = kubectlWatch(
    'configmaps',
    `--field-selector=metadata.name=${metadata.name}`,
    '--label-columns=count',
  );
  const quiet = kubectlWatch('limitranges');
  await becomes(() => busy.output !== '' && quiet.output.includes(first.metadata.name), 60_000);

  const files = ['server-ca.crt', 'admin.pem'].map((file) => baton.layout.pki(cluster, file));
  const script = fileURLToPath(new URL('counter.py', import.meta.url));
  const python = execa(
    'python3',
    [
      script,
      endpoint.host,
      String(endpoint.port),
      ...files,
      `/api/v1/namespaces/default/configmaps/${metadata.name}`,
    ],
    { reject: false },
  );

  const errors = [];
  const transport = http1(endpoint, { keepAlive: true });
  let [requests, stopped] = [0, false];
  const pinging = (async () => {
    for (; !stopped; requests++) {
      try {
        const { status, body } = await transport.send({ method: 'GET', path: '/version' });
        const answer = await text(body);
        if (status !== 200) throw new Error(answer);
      } catch (error) {
        errors.push(`/version: ${error.message}`);
      }
    }
  })();

  function abandon() {
    stopped = true;
    for (const child of [python, busy.child, quiet.child]) child.kill();
    return pinging.then(() => transport.close());
  }

  async function finish() {
    python.stdin.end();
    const { stdout, stderr } = await python;
    const counted = stdout ? JSON.parse(stdout) : { count: 0, errors: [`python: ${stderr}`] };
    const last = await create('limitranges', { generateName: 'last-' });
    const seen = () => [...busy.output.matchAll(/(\d+)\n/g)].map(([, count]) => Number(count));
    await becomes(() => seen().length > counted.count && quiet.output.includes(last.metadata.name), 10_000);
    if (seen().length !== counted.count + 1 || seen().some((count, index) => count !== index))
      errors.push(`kubectl saw ${seen().length - 1} of ${counted.count} changes, or not in order`);
    if (!quiet.output.includes(last.metadata.name)) errors.push('the quiet kubectl has ended');
    await abandon();
    return {
      requests: requests + counted.count + counted.errors.length,
      events: seen().length,
      errors: [...errors, ...counted.errors],
    };
  }
  return { finish, abandon };
}
