import { createHash, randomBytes } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, truncateSync } from 'node:fs';
import { Api } from '../../../shared/kube/api.ts';
import { sleep } from '../../../shared/system/time.ts';
import { load, save } from './bootstrap.ts';
import { runApiserver, runControllerManager, runScheduler } from './components.ts';
import { writeAccess, writeCredentials, writeOnce } from './files.ts';
import { readFlags } from './flags.ts';
import { leadSupervisors, runCloudController } from './leases.ts';
import { stageManifests, watchManifests } from './manifests.ts';
import { readPair } from './pki.ts';
import { fatal, link, log, version, write } from './process.ts';
import { settingsFrom } from './settings.ts';
import { listen } from './supervisor.ts';

const hash = createHash('sha256').update(version).digest('hex');
const release = `${version} (${hash.slice(0, 8)})`;

function passwordIn(token) {
  const password = token.startsWith('K10') ? /^K10(?:\w{64})?::[^:]*:(.+)/.exec(token)?.[1] : token;
  if (password && !/^[a-z0-9]{6}\.[a-z0-9]{16}$/.test(token)) return password;
  fatal(
    'preparing server: failed to bootstrap cluster data: failed to normalize server token; must be in format K10<CA-HASH>::<USERNAME>:<PASSWORD> or <PASSWORD>',
  );
}

/** Even with no agent, the apiserver does not start until this file can be written. */
async function writeNodePassword() {
  for (; ; await sleep(5000)) {
    try {
      return writeOnce('/etc/rancher/node/password', () => `${randomBytes(16).toString('hex')}\n`);
    } catch ({ message }) {
      log('info', `Waiting to retrieve agent configuration; server is not ready: ${message}`);
    }
  }
}

function supervisorClient() {
  const { cert, key } = readPair('tls/client-supervisor');
  const [, port] = /127\.0\.0\.1:(\d+)/.exec(readFileSync('cred/supervisor.kubeconfig', 'utf8'));
  return new Api({ host: '127.0.0.1', port, ca: readPair('tls/server-ca').cert, identity: cert + key });
}

async function scheduleOnceThereIsANode(api, settings) {
  const isUntainted = ({ spec }) =>
    !spec.taints?.some(({ key }) => key === 'node.cloudprovider.kubernetes.io/uninitialized');
  if (!settings.flags.on('disable-cloud-controller')) {
    log('info', 'Waiting for untainted node');
    while (!(await api.list('/api/v1/nodes').catch(() => {}))?.items.some(isUntainted)) await sleep(1000);
  }
  runScheduler(settings);
}

async function serve(flags) {
  let server;
  let ready = false;
  process.title = 'k3s server';
  // k3s begins a graceful shutdown of its listener and exits without waiting for it. A GOAWAY might
  // win that race, but nothing can count on one, so none is sent.
  for (const signal of ['SIGTERM', 'SIGINT'])
    process.on(signal, () => {
      server?.close();
      process.exit(0);
    });

  const settings = await settingsFrom(flags);
  const { dataDir } = settings;
  write(`${dataDir}/data/.lock`, '');
  // As large as the programs that k3s unpacks, but sparse.
  write(`${dataDir}/data/${hash}/bin/k3s`, '');
  truncateSync(`${dataDir}/data/${hash}/bin/k3s`, 200 << 20);
  link(`${dataDir}/data/current`, `${dataDir}/data/${hash}`);
  log('info', `Starting k3s ${release}`);
  mkdirSync(`${dataDir}/server`, { recursive: true, mode: 0o700 });
  process.chdir(`${dataDir}/server`);

  const token = settings.token || (existsSync('token') && readFileSync('token', 'utf8').trim());
  const password = token ? passwordIn(token) : randomBytes(16).toString('hex');
  const passwords = {
    server: password,
    node: settings.agentToken ? passwordIn(settings.agentToken) : password,
  };
  const loaded = token && (await load(settings, password));
  await writeCredentials(settings, passwords);
  server = await listen(settings, passwords, () => ready);
  await writeNodePassword();
  if (!loaded) await save(settings, password);
  runApiserver(settings);
  writeAccess(settings, passwords);

  const api = supervisorClient();
  while ((await api.fetch('/readyz').catch(() => {}))?.status !== 200) await sleep(250);
  log('info', 'k3s is up and running');
  if (!flags.on('disable-controller-manager')) runControllerManager(settings);
  await stageManifests(api, settings).catch(({ message }) =>
    fatal(`failed to start controllers: ${message}`),
  );
  ready = true;
  await Promise.all([
    flags.on('disable-scheduler') || scheduleOnceThereIsANode(api, settings),
    watchManifests(api, settings),
    leadSupervisors(api),
    runCloudController(api, settings),
  ]);
}

const [command, ...argv] = process.argv.slice(2);
if (['--version', '-v'].includes(command)) console.log(`k3s version ${release}\ngo version go1.24.5`);
else if (command === 'server') serve(readFlags(argv)).catch(({ message }) => fatal(message));
else fatal('the stand-in has only `k3s server` and `k3s --version`');
