import { networkOf } from '../../../shared/contract/network-rules.ts';
import { compareVersions } from '../../../shared/contract/version.ts';
import { deployedKubeProxy } from '../../../shared/control-plane/addons/inside/kube-proxy.ts';
import { slotOf } from '../../../shared/host/record.ts';
import { lastingProblem } from '../../../shared/system/time.ts';
import type { Round } from './objects.ts';
import { keepKubeProxy } from './objects.ts';
import { kubeProxyVersion } from './wish.ts';

/**
 * Before a roll to an older version commits, takes kube-proxy back and waits for its pods. A node that is down must not
 * hold up a rollback, so at the bound this only returns a warning.
 */
export async function takeKubeProxyBack(round: Round, boundMs: number): Promise<string | undefined> {
  const { api, record, signal } = round;
  const { roll } = record;
  const { spec } = slotOf(record);
  if (
    !roll?.target ||
    !networkOf(spec)?.kubeProxy ||
    compareVersions(roll.target.spec.version, spec.version) >= 0
  )
    return undefined;
  const problem = await lastingProblem(
    async () => {
      const deployed = await deployedKubeProxy(api, signal);
      if (!deployed) return undefined;
      if (compareVersions(deployed.version, kubeProxyVersion(record, deployed.version)) <= 0)
        return deployed.behind > 0 ? `${deployed.behind} nodes were still to get it` : undefined;
      await keepKubeProxy(round, false);
      return 'its DaemonSet had only just been changed';
    },
    boundMs,
    signal,
  );
  return problem && `kube-proxy had not gone back before the server did: ${problem}`;
}
