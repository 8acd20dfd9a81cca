import { spawn } from 'node:child_process';
import { existsSync, openSync, writeFileSync } from 'node:fs';
import type { Layout } from '../../../../shared/host/layout.ts';
import { writeDirectory } from '../../../../shared/host/node/directory.ts';
import { parseNode } from '../../../../shared/host/node/input.ts';
import { kubeletBundle } from '../../../../shared/host/node/kubelet.ts';
import type { ClusterRecord } from '../../../../shared/host/record.ts';
import { BatonError } from '../../../../shared/system/errors.ts';
import { makePrivateDir } from '../../../../shared/system/files.ts';
import { lastWords } from '../../../../shared/system/logs.ts';
import { becomes } from '../../../../shared/system/time.ts';
import { pluginDir } from './requirements.ts';
import { nodeAddress } from './sandbox.ts';

const startBoundMs = 60_000;

/** containerd fills in the pod range that the cluster gives to the node. */
const podNetwork = {
  cniVersion: '0.4.0',
  name: 'demo',
  plugins: [
    { type: 'ptp', ipam: { type: 'host-local', subnet: '{{.PodCIDR}}', routes: [{ dst: '0.0.0.0/0' }] } },
  ],
};

const containerdConfig = (sandboxImage: string): string => `
version = 2
# It would create /opt/containerd on the machine.
disabled_plugins = ["io.containerd.internal.v1.opt"]

[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "${sandboxImage}"
restrict_oom_score_adj = true
# A profile would be loaded into the machine's kernel.
disable_apparmor = true
cni = { bin_dir = "${pluginDir()}", conf_dir = "/run/cni", conf_template = "/run/pod-network.json" }
`;

/** What a kubelet needs because the sandbox is not a whole machine. */
const allowances = {
  apiVersion: 'kubelet.config.k8s.io/v1beta1',
  kind: 'KubeletConfiguration',
  cgroupsPerQOS: false,
  enforceNodeAllocatable: [],
  featureGates: { KubeletInUserNamespace: true },
  failCgroupV1: false,
  failSwapOn: false,
  makeIPTablesUtilChains: false,
  resolvConf: '',
  // The default is under /usr, where the kubelet would create it.
  volumePluginDir: '/var/lib/kubelet/volume-plugins',
};

/** Starts a program that ends with the sandbox. The signal that this returns aborts if it ends sooner. */
function daemon(name: string, program: string, args: string[], cwd = '/'): AbortSignal {
  const log = `/var/log/${name}.log`;
  const output = openSync(log, 'a');
  const ended = new AbortController();
  const fail = (why: string): void => ended.abort(new BatonError('MemberExited', `${name} exited: ${why}`));
  spawn(program, args, { cwd, env: { PATH: process.env.PATH }, stdio: ['ignore', output, output] })
    .on('error', (error) => fail(error.message))
    .on('exit', () => fail(lastWords(log)));
  return ended.signal;
}

export async function startContainerd(sandboxImage: string, signal: AbortSignal): Promise<void> {
  writeFileSync('/run/pod-network.json', JSON.stringify(podNetwork));
  writeFileSync('/run/containerd.toml', containerdConfig(sandboxImage));
  const ended = daemon('containerd', 'containerd', ['--config=/run/containerd.toml']);
  const listens = (): boolean => existsSync('/run/containerd/containerd.sock');
  if (!(await becomes(listens, startBoundMs, AbortSignal.any([signal, ended]))))
    throw new BatonError('Timeout', `containerd did not start: ${lastWords('/var/log/containerd.log')}`);
}

/** Starts a kubelet with the files that `baton node-config` gives. The signal that this returns aborts if it exits. */
export async function startKubelet(
  program: string,
  layout: Layout,
  record: ClusterRecord,
): Promise<AbortSignal> {
  const node = parseNode('demo-node', [nodeAddress]);
  const { files, command } = await kubeletBundle(layout, record, node);
  const { dir } = writeDirectory('/run/node', { cluster: record.name, node: node.name }, files);
  makePrivateDir('/run/kubelet.d');
  writeFileSync('/run/kubelet.d/sandbox.conf', JSON.stringify(allowances));
  return daemon('kubelet', program, [...command.slice(1), '--config-dir=/run/kubelet.d'], dir);
}
