import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parseVersion } from '../../../shared/contract/version.ts';
import { missingForContainerd, startBareContainerd, writeCniConfig } from './containerd.ts';
import { nodeProgram } from './node-programs.ts';
import { notOnPath } from './requirements.ts';
import { forward } from './router.ts';

const prepare = fileURLToPath(new URL('node.sh', import.meta.url));

export const missingForNode = () => [
  ...missingForContainerd(),
  ...notOnPath('iptables', 'setcap'),
  ...(existsSync('/usr/lib/cni/bridge') ? [] : ['containernetworking-plugins']),
];

/** What a kubelet needs because its host is not a whole machine. Nothing here is about joining. */
const allowances = {
  apiVersion: 'kubelet.config.k8s.io/v1beta1',
  kind: 'KubeletConfiguration',
  // No systemd runs in the host.
  cgroupDriver: 'cgroupfs',
  failCgroupV1: false,
  failSwapOn: false,
  // With this gate, the kubelet goes on although it may not change the kernel's settings or its own limits.
  featureGates: { KubeletInUserNamespace: true },
};

/** A test host as kubeadm's manual has a user prepare it: with containerd, CNI plugins, kubelet and kubeadm. */
export class KubeadmNode {
  constructor(name, host, addresses) {
    Object.assign(this, { name, host, addresses });
  }

  async prepare(version) {
    const { host } = this;
    await host.run('bash', [prepare, host.dir]);
    await forward(host);
    await host.write('/etc/kubelet.conf.d/test-host.conf', JSON.stringify(allowances));
    // A kubelet finds only one of its addresses by itself.
    const dualStack = this.addresses.length > 1 ? ` --node-ip=${this.addresses}` : '';
    await host.write(
      '/etc/default/kubelet',
      `KUBELET_EXTRA_ARGS='--config-dir=/etc/kubelet.conf.d${dualStack}'\n`,
    );
    await this.install(version);
    await startBareContainerd(host);
  }

  /** Replaces kubeadm and the kubelet, as a package manager would. */
  async install(version) {
    this.version = version;
    for (const name of ['kubeadm', 'kubelet'])
      await this.host.run('ln', ['-sf', await nodeProgram(version, name), `/usr/local/bin/${name}`]);
  }

  /** Runs a command as root's shell would, without the test's variables, since a proxy's would send it elsewhere. */
  run([program, ...args], options = {}) {
    const env = { PATH: '/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin' };
    return this.host.run(program, args, { env, extendEnv: false, stdin: 'ignore', all: true, ...options });
  }

  /** Runs `kubeadm join` or `kubeadm upgrade node`. From 1.35, they refuse the cgroup v1 that a test host needs. */
  kubeadm(command, options) {
    const onCgroupV1 =
      parseVersion(this.version).minor >= 35 ? ['--ignore-preflight-errors=SystemVerification'] : [];
    return this.run([...command, ...onCgroupV1], options);
  }

  /** Does a network plugin's work: a bridge for the node's own ranges, and NAT for what leaves the cluster's. */
  async connectPods(ownRanges, clusterRanges) {
    for (const range of clusterRanges) {
      const rule = `-t nat -A POSTROUTING -s ${range} ! -d ${range} -j MASQUERADE`;
      await this.run([range.includes(':') ? 'ip6tables' : 'iptables', ...rule.split(' ')]);
    }
    const ipam = { type: 'host-local', ranges: ownRanges.map((subnet) => [{ subnet }]) };
    await writeCniConfig(this.host, [
      { type: 'bridge', isDefaultGateway: true, hairpinMode: true, ipam },
      { type: 'portmap', capabilities: { portMappings: true } },
    ]);
  }

  /** The end of the logs of containerd, the kubelet and each container, to explain a failure. */
  async logs(lines = 25) {
    const tail = `tail -n ${lines} ${join(this.host.dir, 'kubelet.log')} /var/log/pods/*/*/*.log`;
    const { all } = await this.run(['sh', '-c', tail], { reject: false });
    return `=== ${this.name}\n${this.host.logs(lines)}\n${all}`;
  }
}
