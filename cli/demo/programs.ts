import type { ClusterSpec } from '../../shared/contract/cluster.ts';
import { hasCode, messageOf } from '../../shared/errors.ts';
import { ensureTool, type ToolName, toolSettings } from '../../shared/tools/index.ts';
import { progress } from '../output.ts';

export const demoVersions = { from: 'v1.33.4', to: 'v1.34.3' } as const;

/** Fetches what the demo needs, and says which store it can have. */
export async function fetchPrograms(signal: AbortSignal): Promise<ClusterSpec['store']['kind']> {
  const settings = toolSettings();
  const fetch = (name: ToolName, version?: string): Promise<unknown> =>
    ensureTool({ name, version }, settings, { signal, onProgress: progress });
  for (const version of Object.values(demoVersions)) await fetch('kubernetes', version);
  try {
    await fetch('postgres');
  } catch (error) {
    if (!hasCode(error, 'ProgramUnavailable')) throw error;
    progress(`Using etcd instead of kine on Postgres: ${messageOf(error)}`);
    await fetch('etcd');
    return 'etcd';
  }
  await fetch('kine');
  return 'kine';
}
