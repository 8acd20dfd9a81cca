import { createHash, generateKeyPairSync, randomBytes } from 'node:crypto';
import { chmodSync, existsSync, readFileSync, rmSync } from 'node:fs';
import { homedir } from 'node:os';
import { resolve } from 'node:path';
import { stringify } from 'yaml';
import { certify, hasPair, isSignedBy, readPair, writePair } from './pki.ts';
import { link, write } from './process.ts';

// Relative paths are under <data-dir>/server, where k3s too makes its working directory.
const authorities = {
  'client-ca': 'k3s-client',
  'server-ca': 'k3s-server',
  'request-header-ca': 'k3s-request-header',
  'etcd/server-ca': 'etcd-server',
  'etcd/peer-ca': 'etcd-peer',
};
const clients = [
  ['admin', 'O=system:masters, CN=system:admin', 'admin'],
  ['supervisor', 'O=system:masters, CN=system:k3s-supervisor', 'supervisor'],
  ['controller', 'CN=system:kube-controller-manager', 'controller'],
  ['scheduler', 'CN=system:kube-scheduler', 'scheduler'],
  ['kube-apiserver', 'O=system:masters, CN=system:apiserver', 'api-server'],
  ['k3s-cloud-controller', 'CN=k3s-cloud-controller-manager', 'cloud-controller'],
];

export const writeOnce = (path, make) => existsSync(path) || write(path, make());

const kubeconfig = (cluster, user) =>
  stringify({
    apiVersion: 'v1',
    kind: 'Config',
    clusters: [{ name: 'default', cluster }],
    users: [{ name: 'default', user }],
    contexts: [{ name: 'default', context: { cluster: 'default', user: 'default' } }],
    'current-context': 'default',
  });

function encryptionConfig() {
  const keys = [{ name: 'aescbckey', secret: randomBytes(32).toString('base64') }];
  const resources = [{ resources: ['secrets'], providers: [{ aescbc: { keys } }, { identity: {} }] }];
  return JSON.stringify({
    kind: 'EncryptionConfiguration',
    apiVersion: 'apiserver.config.k8s.io/v1',
    resources,
  });
}

/** The apiserver asks its own supervisor for each connection to a pod or a kubelet. */
function egressConfig(port) {
  const tlsConfig = {
    caBundle: resolve('tls/server-ca.crt'),
    clientCert: resolve('tls/client-kube-apiserver.crt'),
    clientKey: resolve('tls/client-kube-apiserver.key'),
  };
  const transport = { tcp: { url: `https://127.0.0.1:${port}`, tlsConfig } };
  return stringify({
    apiVersion: 'apiserver.k8s.io/v1beta1',
    kind: 'EgressSelectorConfiguration',
    egressSelections: [{ name: 'cluster', connection: { proxyProtocol: 'HTTPConnect', transport } }],
  });
}

export async function writeCredentials({ flags, names, port, apiPort }, passwords) {
  for (const [stem, name] of Object.entries(authorities))
    if (!hasPair(`tls/${stem}`))
      writePair(`tls/${stem}`, await certify(`CN=${name}-ca@${Math.floor(Date.now() / 1000)}`));
  const [clientCa, serverCa, proxyCa] = Object.keys(authorities).map((stem) => readPair(`tls/${stem}`));
  write('tls/client-ca.nochain.crt', /.*?END CERTIFICATE-+\n/s.exec(clientCa.cert)[0]);
  write('tls/server-ca.nochain.crt', /.*?END CERTIFICATE-+\n/s.exec(serverCa.cert)[0]);

  for (const [name, subject, config] of clients) {
    const stem = resolve(`tls/client-${name}`);
    // A kubeconfig is written only with its certificate, so it keeps the port of the first start.
    if (hasPair(stem) && isSignedBy(readPair(stem).cert, clientCa)) continue;
    writePair(stem, await certify(subject, clientCa));
    const cluster = {
      server: `https://127.0.0.1:${apiPort}`,
      'certificate-authority': resolve('tls/server-ca.crt'),
    };
    const user = { 'client-certificate': `${stem}.crt`, 'client-key': `${stem}.key` };
    write(`cred/${config}.kubeconfig`, kubeconfig(cluster, user));
  }
  writePair('tls/client-auth-proxy', await certify('CN=system:auth-proxy', proxyCa));
  writePair('tls/serving-kube-apiserver', await certify('CN=kube-apiserver', serverCa, names));
  for (const name of ['kube-controller-manager', 'kube-scheduler'])
    writePair(
      `tls/${name}/${name}`,
      await certify(`CN=${name}`, serverCa, ['localhost', '127.0.0.1', '::1']),
    );

  const newKey = () => generateKeyPairSync('rsa', { modulusLength: 2048 }).privateKey;
  writeOnce('tls/service.key', () => newKey().export({ type: 'pkcs1', format: 'pem' }));
  write('tls/service.current.key', readFileSync('tls/service.key'));
  writeOnce('cred/ipsec.psk', () => `${randomBytes(48).toString('hex')}\n`);
  write(
    'cred/passwd',
    `${passwords.node},node,node,k3s:agent\n${passwords.server},server,server,k3s:server\n`,
  );
  write('etc/egress-selector-config.yaml', egressConfig(port));
  if (flags.on('secrets-encryption')) writeOnce('cred/encryption-config.json', encryptionConfig);
}

export function writeAccess({ flags, agentToken, port }, passwords) {
  const hash = createHash('sha256').update(readFileSync('tls/server-ca.crt')).digest('hex');
  write('token', `K10${hash}::server:${passwords.server}\n`);
  for (const name of ['node-token', 'agent-token']) link(name, resolve('token'));
  if (agentToken) {
    rmSync('agent-token');
    write('agent-token', `K10${hash}::node:${passwords.node}\n`);
  }

  const data = (file) => readFileSync(`tls/${file}`, 'base64');
  const usual = process.getuid() === 0 ? '/etc/rancher/k3s/k3s.yaml' : `${homedir()}/.kube/k3s.yaml`;
  const path = flags.one('write-kubeconfig') || usual;
  const cluster = {
    server: `https://127.0.0.1:${port}`,
    'certificate-authority-data': data('server-ca.crt'),
  };
  const user = {
    'client-certificate-data': data('client-admin.crt'),
    'client-key-data': data('client-admin.key'),
  };
  rmSync(usual, { force: true });
  write(path, kubeconfig(cluster, user));
  chmodSync(path, flags.one('write-kubeconfig-mode') || '600');
  if (path !== usual) link(usual, path);
}
