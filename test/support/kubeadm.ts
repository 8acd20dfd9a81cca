import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { KubeConfig } from '@kubernetes/client-node';
import { execa } from 'execa';
import { parse, stringify } from 'yaml';
import { Api, using } from '../../shared/kube/api.ts';
import { findFreePort } from '../../shared/system/ports.ts';
import { eventually } from './cluster.ts';
import { versions } from './installation.ts';
import { programsOf } from './programs.ts';
import { writeSchedulerConfig } from './scheduling.ts';

/** An address of the test's own network namespace. kubeadm and Kubernetes take no loopback address. */
const address = '192.0.2.10';

/**
 * A control plane as kubeadm makes it: its PKI, its kubeconfigs and the command lines of its static pods.
 * `sans` are more addresses of its servers.
 */
export async function layOutKubeadm(dir, { etcdAddress = '127.0.0.1', sans = [] } = {}) {
  const programs = { ...(await programsOf('kubernetes', versions.old)), ...(await programsOf('etcd')) };
  const ports = { server: await findFreePort(), etcd: await findFreePort(), peer: await findFreePort() };
  const arg = (name, value) => ({ name, value: String(value) });
  const apiVersion = 'kubeadm.k8s.io/v1beta4';
  const schedulerConfig = writeSchedulerConfig(join(dir, 'scheduler-config.yaml'), 'inherited', {
    clientConnection: { kubeconfig: join(dir, 'scheduler.conf') },
  });
  const documents = [
    {
      apiVersion,
      kind: 'InitConfiguration',
      localAPIEndpoint: { advertiseAddress: address, bindPort: ports.server },
      nodeRegistration: { name: 'old', criSocket: 'unix:///none' },
    },
    {
      ...{
        apiVersion,
        kind: 'ClusterConfiguration',
        kubernetesVersion: versions.old,
        certificatesDir: join(dir, 'pki'),
      },
      etcd: { local: { serverCertSANs: [etcdAddress] } },
      networking: { serviceSubnet: '10.80.0.0/16' },
      apiServer: {
        certSANs: ['old.example.com', '127.0.0.1', ...sans],
        extraArgs: [arg('etcd-servers', `https://${etcdAddress}:${ports.etcd}`), arg('event-ttl', '3h')],
      },
      controllerManager: {
        extraArgs: [
          arg('secure-port', await findFreePort()),
          arg('flex-volume-plugin-dir', join(dir, 'plugins')),
        ],
      },
      scheduler: { extraArgs: [arg('secure-port', await findFreePort()), arg('config', schedulerConfig)] },
    },
  ];
  mkdirSync(dir, { recursive: true });
  const config = join(dir, 'kubeadm.yaml');
  writeFileSync(config, documents.map((each) => stringify(each)).join('---\n'));
  const kubeadm = (...phase) =>
    execa(
      join(dirname(programs['kube-apiserver']), 'kubeadm'),
      ['init', 'phase', ...phase, `--config=${config}`],
      { env: { KUBEADM_INIT_DRYRUN_DIR: dir } },
    );
  await kubeadm('certs', 'all');
  for (const name of ['super-admin', 'controller-manager', 'scheduler']) {
    await kubeadm('kubeconfig', name, `--kubeconfig-dir=${dir}`);
    const path = join(dir, `${name}.conf`);
    writeFileSync(path, readFileSync(path, 'utf8').replace(address, '127.0.0.1'));
  }
  await kubeadm('control-plane', 'all', '--dry-run');

  const etcdFile = (name) => join(dir, 'pki', 'etcd', name);
  const etcdArgs = [
    `--data-dir=${join(dir, 'etcd-data')}`,
    ...[
      `--listen-client-urls=https://${etcdAddress}:${ports.etcd}`,
      `--advertise-client-urls=https://${etcdAddress}:${ports.etcd}`,
      `--listen-peer-urls=http://127.0.0.1:${ports.peer}`,
    ],
    ...[
      `--cert-file=${etcdFile('server.crt')}`,
      `--key-file=${etcdFile('server.key')}`,
      `--trusted-ca-file=${etcdFile('ca.crt')}`,
      '--client-cert-auth',
    ],
  ];
  const commandOf = (name) =>
    parse(readFileSync(join(dir, `${name}.yaml`), 'utf8'))
      .spec.containers[0].command.slice(1)
      .map((flag) => flag.replace('/etc/kubernetes', dir));

  const admin = new KubeConfig();
  admin.loadFromFile(join(dir, 'super-admin.conf'));
  const { certData, keyData } = admin.getCurrentUser();
  const endpoint = {
    host: '127.0.0.1',
    port: ports.server,
    ca: atob(admin.getCurrentCluster().caData),
    identity: atob(certData) + atob(keyData),
  };
  return { programs, etcdArgs, commandOf, endpoint };
}

/** That control plane, run as host processes. */
export async function startKubeadm(dir) {
  const { programs, etcdArgs, commandOf, endpoint } = await layOutKubeadm(dir);
  const start = (name, args) => execa(programs[name], args, { stdio: 'ignore', reject: false, cwd: dir });
  const etcd = start('etcd', etcdArgs);
  const kube = (path, options = {}, as = {}) =>
    using(new Api({ ...endpoint, ...as }), (api) => api.json(path, options));

  const running = [start('kube-apiserver', commandOf('kube-apiserver'))];
  await eventually(() =>
    kube('/apis/rbac.authorization.k8s.io/v1/clusterrolebindings/system:kube-scheduler'),
  );
  for (const name of ['kube-controller-manager', 'kube-scheduler'])
    running.push(start(name, commandOf(name)));
  await eventually(() => kube('/api/v1/namespaces/default/serviceaccounts/default'));
  return {
    address,
    endpoint,
    kube,
    pids: running.map(({ pid }) => pid),
    async stop() {
      for (const each of [...running, etcd]) each.kill('SIGKILL');
      await Promise.all([...running, etcd]);
    },
  };
}
