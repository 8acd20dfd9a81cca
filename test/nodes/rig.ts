import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, vi } from 'vitest';
import { parse, stringify } from 'yaml';
import { networkDefaults } from '../../shared/contract/network.ts';
import { importImage } from '../support/host/containerd.ts';
import { TestHost } from '../support/host/host.ts';
import { buildImage } from '../support/host/image.ts';
import { HostedInstallation } from '../support/host/installation.ts';
import { KubeadmNode } from '../support/host/kubeadm-node.ts';
import { kubectlFor } from '../support/host/kubectl.ts';
import { Router } from '../support/host/router.ts';
import { endpointOf, unnoticedFrom } from '../support/remote-load.ts';

export const cluster = 'prod';

/** Waits for a state of the cluster. Each look starts kubectl, so it looks seldom. */
export const soon = (check, timeout = 120_000) => vi.waitFor(check, { timeout, interval: 500 });

/** A control host with Baton and one cluster, and two hosts for nodes, around a router. */
export class NodeRig {
  #hosts = [];
  nodes = [];

  /** `spec` adds to the cluster file, `images` describe what each node gets, and `nat` hides the second node. */
  async start({ spec, images, nat = false, config = {}, kubectl }) {
    const ipv6 = Boolean(spec.network.podCidr?.includes(':'));
    this.router = await Router.start();
    this.#hosts.push(this.router.host);
    this.control = await this.#newHost('control');
    [this.address] = await this.router.connect(this.control, { ipv6 });
    for (const [name, behindNat] of [
      ['node-1', false],
      ['node-2', nat],
    ]) {
      const host = await this.#newHost(name);
      this.nodes.push(new KubeadmNode(name, host, await this.router.connect(host, { behindNat, ipv6 })));
    }

    this.baton = new HostedInstallation(this.control);
    this.baton.configure({ ...config, bounds: { watch: '2s', ...config.bounds } });
    this.spec = { name: cluster, bindAddress: undefined, ...spec };
    await Promise.all([this.#createCluster(kubectl), this.#prepareNodes(images)]);
  }

  async #newHost(name) {
    const host = await TestHost.start(name);
    this.#hosts.push(host);
    return host;
  }

  async #createCluster(kubectl) {
    await this.baton.up();
    await this.baton.apply(this.spec);
    this.kubectl = await kubectlFor(this.baton, cluster, kubectl);
    await this.#spareConntrack();
  }

  /** By default kube-proxy resizes the kernel's table of connections, which is the whole machine's. */
  async #spareConntrack() {
    const { data } = await soon(() => this.get('configmap', 'kube-proxy', '-n', 'kube-system'));
    const config = parse(data['config.conf']);
    config.conntrack = { ...config.conntrack, maxPerCore: 0 };
    const patch = JSON.stringify({ data: { 'config.conf': stringify(config) } });
    await this.kubectl('patch', 'configmap', 'kube-proxy', '-n', 'kube-system', '--patch', patch);
  }

  async #prepareNodes(images) {
    await Promise.all(this.nodes.map((node) => node.prepare(this.spec.version)));
    for (const image of images) {
      const dir = mkdtempSync(join(this.control.dir, 'image-'));
      const archive = await buildImage(dir, await image);
      await Promise.all(this.nodes.map(({ host }) => importImage(host, archive)));
      rmSync(dir, { recursive: true });
    }
  }

  /** Joins both nodes by the command that Baton prints, gives them a network, and waits for the add-ons. */
  async join() {
    const { command, warnings } = await this.baton.json('join-token', cluster);
    expect(warnings).toEqual([]);
    await Promise.all(this.nodes.map((node) => this.#join(node, command)));
    await this.addonsReady();
  }

  async #join(node, command) {
    await node.kubeadm(command);
    const ranges = await soon(async () => {
      const { podCIDRs } = (await this.get('node', node.name)).spec;
      expect(podCIDRs).toBeDefined();
      return podCIDRs;
    });
    for (const range of ranges) await this.router.route(range, node.addresses);
    await node.connectPods(ranges, { ...networkDefaults, ...this.spec.network }.podCidr.split(','));
    await this.kubectl('wait', `node/${node.name}`, '--for=condition=Ready', '--timeout=60s');
  }

  /** Waits until everything in kube-system runs as its newest template says. */
  async addonsReady() {
    await this.kubectl('rollout', 'status', 'daemonsets,deployments', '-n', 'kube-system', '--timeout=120s');
  }

  /** Changes fields of the cluster file, and applies the file without waiting for pods to end. */
  change(fields) {
    this.spec = { ...this.spec, ...fields };
    return this.baton.apply(this.spec, '--now');
  }

  /** Upgrades a node as kubeadm's manual says, but without draining it. */
  async upgradeNode(node, version) {
    await node.install(version);
    await node.kubeadm(['kubeadm', 'upgrade', 'node']);
    await node.run(['systemctl', 'restart', 'kubelet']);
    await soon(async () =>
      expect((await this.get('node', node.name)).status.nodeInfo.kubeletVersion).toBe(version),
    );
  }

  /** Does `work` under clients on the control host that write ConfigMaps and never retry. None of them may notice. */
  unnoticed(work) {
    const endpoint = endpointOf(JSON.parse(readFileSync(this.kubectl.kubeconfig, 'utf8')));
    return unnoticedFrom((args) => this.control.run(process.execPath, args), endpoint, work);
  }

  get = async (...args) => JSON.parse(await this.kubectl('get', ...args, '--output=json'));

  /** The versions in the image tags of kube-proxy's pods, one for each pod. */
  async kubeProxyVersions() {
    const { items } = await this.get('pods', '-n', 'kube-system', '--selector=k8s-app=kube-proxy');
    return items.map(({ status }) =>
      status.containerStatuses
        ?.find(({ ready }) => ready)
        ?.image.split(':')
        .at(-1),
    );
  }

  /** Prints what explains a failure. */
  async explain() {
    const ask = (...args) => this.kubectl?.(...args).catch(({ message }) => message);
    console.error(await ask('get', 'nodes,pods,csr', '--all-namespaces', '--output=wide'));
    console.error(await ask('get', 'events', '--all-namespaces', '--field-selector=type=Warning'));
    for (const node of this.nodes) console.error(await node.logs());
  }

  async destroy() {
    await Promise.all(this.#hosts.map((host) => host.destroy())).finally(() => this.baton?.destroy());
  }
}
