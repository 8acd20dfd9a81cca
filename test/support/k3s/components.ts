import { spawn } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { overlay } from './flags.ts';
import { log, minor, patch, programs } from './process.ts';

const children = new Set();
const tls = (file) => resolve('tls', file);

/** Releases since September 2025 turn a component's failure into an orderly stop, with exit code 0. */
export function componentFailed(name, reason) {
  const orderly = patch >= ({ 31: 13, 32: 9, 33: 5, 34: 1 }[minor] ?? (minor > 34 ? 0 : Infinity));
  const message = `${name} exited: ${reason}`;
  log('error', orderly ? `Shutdown request received: ${JSON.stringify(message)}` : message);
  process.exit(orderly ? 0 : 1);
}

// In k3s these are threads of one process: once its pid has gone, none holds a port or writes.
process.on('exit', () => {
  for (const child of children) child.kill('SIGKILL');
  const isDead = ({ pid }) => /State:\tZ.*Threads:\t1\n/s.test(readFileSync(`/proc/${pid}/status`, 'utf8'));
  const pause = new Int32Array(new SharedArrayBuffer(4));
  for (let waits = 0; waits < 400 && ![...children].every(isDead); waits++) Atomics.wait(pause, 0, 0, 2);
});

function run(name, { flags }, defaults) {
  const args = Object.entries(overlay({ profiling: 'false', ...defaults }, flags.all(`kube-${name}-arg`)))
    .sort()
    .flatMap(([flag, values]) => values.map((value) => `--${flag}=${value}`));
  log('info', `Running kube-${name} ${args.join(' ')}`);
  // Detached, since a SIGTERM to the whole group would let the scheduler release its lease.
  const child = spawn('setpriv', ['--pdeathsig', 'KILL', programs[`kube-${name}`], ...args], {
    stdio: ['ignore', 'inherit', 'pipe'],
    detached: true,
  });
  children.add(child);
  let tail = '';
  child.stderr.on('data', (chunk) => {
    process.stderr.write(chunk);
    tail = (tail + chunk).slice(-4000);
  });
  child.on('exit', () => children.delete(child));
  child.on('close', (_, signal) => {
    if (signal || /leaderelection lost/i.test(tail)) process.exit(1);
    componentFailed(
      name,
      tail
        .trim()
        .split('\n')
        .at(-1)
        .replace(/^Error: /, ''),
    );
  });
}

export function runApiserver(settings) {
  const { flags, domain } = settings;
  const tunnelled = settings.egress !== 'disabled';
  const extras = overlay({}, flags.all('kube-apiserver-arg'));
  const issuer = `https://kubernetes.default.svc.${domain}`;
  run('apiserver', settings, {
    'advertise-address': settings.advertised,
    'allow-privileged': 'true',
    'anonymous-auth': !extras['authentication-config'] && 'false',
    'api-audiences': `${issuer},k3s`,
    'authorization-mode': !extras['authorization-config'] && 'Node,RBAC',
    'bind-address': '127.0.0.1',
    'client-ca-file': tls('client-ca.crt'),
    'egress-selector-config-file': tunnelled && resolve('etc/egress-selector-config.yaml'),
    'enable-admission-plugins': 'NodeRestriction',
    'enable-aggregator-routing': tunnelled && 'true',
    'enable-bootstrap-token-auth': 'true',
    'encryption-provider-config': flags.on('secrets-encryption') && resolve('cred/encryption-config.json'),
    'etcd-cafile': flags.one('datastore-cafile'),
    'etcd-certfile': flags.one('datastore-certfile'),
    'etcd-keyfile': flags.one('datastore-keyfile'),
    'etcd-servers': flags.one('datastore-endpoint'),
    'kubelet-certificate-authority': tls('server-ca.crt'),
    'kubelet-client-certificate': tls('client-kube-apiserver.crt'),
    'kubelet-client-key': tls('client-kube-apiserver.key'),
    'kubelet-preferred-address-types': 'InternalIP,ExternalIP,Hostname',
    'proxy-client-cert-file': tls('client-auth-proxy.crt'),
    'proxy-client-key-file': tls('client-auth-proxy.key'),
    'requestheader-allowed-names': 'system:auth-proxy',
    'requestheader-client-ca-file': tls('request-header-ca.crt'),
    'requestheader-extra-headers-prefix': 'X-Remote-Extra-',
    'requestheader-group-headers': 'X-Remote-Group',
    'requestheader-username-headers': 'X-Remote-User',
    'secure-port': settings.apiPort,
    'service-account-issuer': issuer,
    'service-account-key-file': tls('service.key'),
    'service-account-signing-key-file': tls('service.current.key'),
    'service-cluster-ip-range': settings.serviceRange,
    'service-node-port-range': flags.one('service-node-port-range'),
    'tls-cert-file': tls('serving-kube-apiserver.crt'),
    'tls-private-key-file': tls('serving-kube-apiserver.key'),
  });
}

function controllerDefaults(name, credentials, port) {
  const kubeconfig = resolve(`cred/${credentials}.kubeconfig`);
  return {
    kubeconfig,
    'authentication-kubeconfig': kubeconfig,
    'authorization-kubeconfig': kubeconfig,
    'bind-address': '127.0.0.1',
    'secure-port': port,
    'tls-cert-file': tls(`${name}/${name}.crt`),
    'tls-private-key-file': tls(`${name}/${name}.key`),
  };
}

export function runControllerManager(settings) {
  const signers = {
    'kube-apiserver-client': 'client',
    'kubelet-client': 'client',
    'kubelet-serving': 'server',
  };
  const signing = Object.entries(signers).flatMap(([signer, ca]) => [
    [`cluster-signing-${signer}-cert-file`, tls(`${ca}-ca.nochain.crt`)],
    [`cluster-signing-${signer}-key-file`, tls(`${ca}-ca.key`)],
  ]);
  run('controller-manager', settings, {
    ...controllerDefaults('kube-controller-manager', 'controller', 10257),
    ...Object.fromEntries(signing),
    'allocate-node-cidrs': 'true',
    'cluster-cidr': settings.podRange,
    controllers: '*,tokencleaner',
    // Its default is under /usr/libexec, which it would create.
    'flex-volume-plugin-dir': tls('../volume-plugins'),
    'root-ca-file': tls('server-ca.crt'),
    'service-account-private-key-file': tls('service.current.key'),
    'service-cluster-ip-range': settings.serviceRange,
    'use-service-account-credentials': 'true',
  });
}

export const runScheduler = (settings) =>
  run('scheduler', settings, controllerDefaults('kube-scheduler', 'scheduler', 10259));
