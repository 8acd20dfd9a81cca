import { join } from 'node:path';
import type { V1Pod } from '@kubernetes/client-node';
import { imageOf } from '../../../../shared/contract/network.ts';
import type { Report } from '../../../../shared/contract/report.ts';
import { frontEndpoint } from '../../../../shared/host/access.ts';
import type { Layout } from '../../../../shared/host/layout.ts';
import type { ClusterRecord } from '../../../../shared/host/record.ts';
import { Api, using } from '../../../../shared/kube/api.ts';
import { portableYaml } from '../../../../shared/kube/yaml.ts';
import { BatonError } from '../../../../shared/system/errors.ts';
import { makePrivateDir, replaceFile } from '../../../../shared/system/files.ts';
import { lastWords } from '../../../../shared/system/logs.ts';
import { becomes, lastingProblem, sleep } from '../../../../shared/system/time.ts';
import { onPath } from '../../../../shared/tools/paths.ts';
import { progress } from '../../../terminal/output.ts';
import type { NodePrograms } from '../programs.ts';
import { importImage } from './image.ts';
import { configureKubeProxy, kubeProxyVersion } from './kube-proxy.ts';
import { startContainerd, startKubelet } from './runtime.ts';
import { nodeAddress, ranges } from './sandbox.ts';
import { type Calls, call, callUntil, replicas, webImage, webObjects, webPods } from './web.ts';

const boundMs = 180_000;
const marginMs = 1000;

/** What the cluster's file needs for a node. The application is called by its address, so it needs no DNS. */
export const nodeFields = {
  bindAddress: nodeAddress,
  network: { ...ranges, dns: false, imageRepository: 'localhost' },
};

export interface Traffic extends Calls {
  /** Restarts of the application's containers. A pod that has gone counts as one. */
  podRestarts: number;
  /** The versions that kube-proxy gave for itself, before the roll and after it. */
  kubeProxy: { from?: string; to?: string };
}

const local = (program: string): Record<string, string> => ({
  [program]: onPath(program, process.env) ?? program,
});
const nameOf = (pod: V1Pod): string => pod.metadata?.name ?? '';
const restartsOf = (pod?: V1Pod): number => pod?.status?.containerStatuses?.[0]?.restartCount ?? 1;

function ask<T>(layout: Layout, record: ClusterRecord, use: (api: Api) => Promise<T>): Promise<T> {
  return using(new Api(frontEndpoint(layout, record)), use);
}

async function listPods(layout: Layout, record: ClusterRecord): Promise<V1Pod[]> {
  return (await ask(layout, record, (api) => api.list<V1Pod>(webPods))).items;
}

async function until(what: string, look: () => Promise<unknown>, signal: AbortSignal): Promise<void> {
  const problem = await lastingProblem(() => look().then(() => undefined), boundMs, signal);
  if (problem) throw new BatonError('Timeout', `${what}: ${problem}`);
}

/** Starts a node in the sandbox, and returns when each pod of the application has answered through the Service. */
export async function startNode(
  layout: Layout,
  record: ClusterRecord,
  programs: NodePrograms,
  signal: AbortSignal,
): Promise<void> {
  progress('Starting containerd, with images that are made from local programs');
  await startContainerd(webImage, signal);
  await importImage(webImage, { node: process.execPath, ...local('sleep') }, signal);
  for (const [version, program] of Object.entries(programs.kubeProxies)) {
    const image = imageOf(nodeFields.network, 'kubeProxy', version);
    await importImage(image, { 'kube-proxy': program, ...local('nft') }, signal);
  }
  await until('kube-proxy could not be configured', () => ask(layout, record, configureKubeProxy), signal);

  progress(`Starting a kubelet, and a web application in ${replicas} pods behind a Service`);
  const manifests = layout.cluster(record.name, 'manifests');
  makePrivateDir(manifests);
  replaceFile(join(manifests, 'web.yaml'), webObjects.map(portableYaml).join('---\n'));
  const exited = await startKubelet(programs.kubelet, layout, record);
  const answered = new Set<string>();
  const allAnswer = async (): Promise<void> => {
    // Calls fail until the pods run, and only the kubelet's log can say why they do not.
    await call().then(
      (pod) => answered.add(pod),
      () => sleep(marginMs),
    );
    if (answered.size < replicas) throw new Error(`the kubelet says: ${lastWords('/var/log/kubelet.log')}`);
  };
  await until('the application did not answer', allAnswer, AbortSignal.any([signal, exited]));
}

/** Calls the application during `roll`, and afterwards until kube-proxy has followed the server. */
export async function underTraffic<T extends { report: Report }>(
  layout: Layout,
  record: ClusterRecord,
  roll: () => Promise<T>,
  signal: AbortSignal,
): Promise<T & { traffic: Traffic }> {
  const [before, from] = await Promise.all([listPods(layout, record), kubeProxyVersion()]);
  progress('Starting a client that calls the Service, and never retries');
  const stop = new AbortController();
  const calls = callUntil(stop.signal, before.map(nameOf));
  try {
    const result = await roll();
    const { outcome, toVersion } = result.report;
    if (outcome === 'succeeded') {
      progress(`Waiting for kube-proxy to follow to ${toVersion}`);
      await becomes(async () => (await kubeProxyVersion()) === toVersion, boundMs, signal);
      await sleep(marginMs, signal);
    }
    const [after, to] = await Promise.all([listPods(layout, record), kubeProxyVersion()]);
    const podRestarts = before
      .map((pod) => restartsOf(after.find((each) => nameOf(each) === nameOf(pod))))
      .reduce((sum, count) => sum + count, 0);
    stop.abort();
    return { ...result, traffic: { ...(await calls), podRestarts, kubeProxy: { from, to } } };
  } finally {
    stop.abort();
  }
}
