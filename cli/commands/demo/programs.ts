import { dirname } from 'node:path';
import type { ClusterSpec } from '../../../shared/contract/cluster.ts';
import { testedVersions } from '../../../shared/contract/support.ts';
import { hasCode, messageOf } from '../../../shared/system/errors.ts';
import {
  ensureTool,
  listTools,
  prebuiltVersions,
  type Tool,
  type ToolName,
  toolSettings,
} from '../../../shared/tools/index.ts';
import { progress } from '../../terminal/output.ts';
import { type DemoVersions, newestPair, testedPair } from './versions.ts';

export interface NodePrograms {
  kubelet: string;
  /** The path of each version's kube-proxy. */
  kubeProxies: Record<string, string>;
}

/** What one demo runs. */
export interface Choices extends DemoVersions, Pick<ClusterSpec, 'front'> {
  store: ClusterSpec['store']['kind'];
  node?: NodePrograms;
}

const fetchTool = (
  signal: AbortSignal,
  name: ToolName,
  version?: string,
  settings = toolSettings(),
): Promise<Tool> => ensureTool({ name, version }, settings, { signal, onProgress: progress });

/** The versions that the source gives without a build. */
async function downloadable(signal: AbortSignal): Promise<string[]> {
  if (toolSettings().source === 'releases') return testedVersions;
  return prebuiltVersions('kubernetes', { signal }).catch((error) => {
    signal.throwIfAborted();
    progress(`Looking only on this host: ${messageOf(error)}`);
    return [];
  });
}

/** Chooses the two versions of Kubernetes, says which, and fetches them. */
export async function fetchKubernetes(
  asked: Partial<DemoVersions>,
  signal: AbortSignal,
): Promise<DemoVersions> {
  const fetchPair = async (pair: DemoVersions, why: string): Promise<DemoVersions> => {
    progress(`Using Kubernetes ${pair.from} and ${pair.to}, ${why}`);
    for (const version of [pair.from, pair.to]) await fetchTool(signal, 'kubernetes', version);
    return pair;
  };
  if (asked.from && asked.to) return fetchPair({ from: asked.from, to: asked.to }, 'as asked');

  const here = (await listTools(toolSettings())).flatMap(({ name, version }) =>
    name === 'kubernetes' ? version : [],
  );
  const quick = newestPair([...here, ...(await downloadable(signal))], asked);
  if (!quick) return fetchPair(testedPair(asked), 'since no such pair is ready to use');
  const why =
    asked.from || asked.to
      ? 'to go with the version that was asked'
      : 'the newest two minors that need no long build';
  try {
    return await fetchPair(quick, why);
  } catch (error) {
    const local = newestPair(here, {});
    if (!hasCode(error, 'ProgramUnavailable') || asked.from || asked.to || !local) throw error;
    progress(messageOf(error));
    return fetchPair(local, 'the newest two minors on this host');
  }
}

/** Fetches a store's programs, and says which store the demo can have. */
export async function fetchStore(signal: AbortSignal): Promise<ClusterSpec['store']['kind']> {
  try {
    await fetchTool(signal, 'postgres');
  } catch (error) {
    if (!hasCode(error, 'ProgramUnavailable')) throw error;
    progress(`Using etcd instead of kine on Postgres: ${messageOf(error)}`);
    for (const name of ['etcd', 'etcdutl'] as const) await fetchTool(signal, name);
    return 'etcd';
  }
  await fetchTool(signal, 'kine');
  return 'kine';
}

/** Fetches what else a demo with a node runs, since its sandbox has no route out. */
export async function fetchNode({ from, to }: DemoVersions, signal: AbortSignal): Promise<NodePrograms> {
  const fetchProgram = async (program: string, version: string): Promise<string> => {
    // conda-forge installs a node's programs beside the servers, so they may be here already.
    const servers = await fetchTool(signal, 'kubernetes', version);
    const settings = toolSettings();
    const ownDirs = [...settings.ownDirs, dirname(servers.programs['kube-apiserver'] ?? '')];
    const { programs } = await fetchTool(signal, 'kubernetes-node', version, { ...settings, ownDirs });
    return programs[program] ?? program;
  };
  await fetchTool(signal, 'nats-server');
  return {
    kubelet: await fetchProgram('kubelet', from),
    kubeProxies: {
      [from]: await fetchProgram('kube-proxy', from),
      [to]: await fetchProgram('kube-proxy', to),
    },
  };
}
