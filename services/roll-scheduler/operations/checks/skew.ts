import type { Inspection, Plan } from '../../../../shared/contract/host.ts';
import { nodeSkew } from '../../../../shared/contract/nodes.ts';
import { parseVersion } from '../../../../shared/contract/version.ts';
import type { Failure } from '../../../../shared/system/errors.ts';

type Versions = Pick<Plan, 'fromVersion' | 'toVersion' | 'fromActsAs' | 'toActsAs' | 'lastBackup'>;

function describe(version: string, actsAs: string): string {
  const { major, minor } = parseVersion(actsAs);
  return version === actsAs ? version : `${version} (emulating ${major}.${minor})`;
}

/** Why the control plane may not go from the one version to the other, if it may not. */
export function serverSkew(plan: Versions): Failure | undefined {
  const [from, to] = [parseVersion(plan.fromActsAs), parseVersion(plan.toActsAs)];
  const refuse = (why: string): Failure => ({
    code: 'VersionSkew',
    message: `${describe(plan.fromVersion, plan.fromActsAs)} cannot roll to ${describe(plan.toVersion, plan.toActsAs)}: ${why}`,
  });
  if (to.major !== from.major) return refuse('that is another major version');
  if (to.minor > from.minor + 1)
    return refuse(
      `that skips a minor; roll to ${from.major}.${from.minor + 1} first, or give --across-minors`,
    );
  if (to.minor >= from.minor) return undefined;
  return refuse(
    `an older minor may not read what this one has stored${plan.lastBackup ? `; the last backup is ${plan.lastBackup}` : ''}`,
  );
}

export function kubeletSkew(plan: Versions, kubelets: Inspection['kubelets']): Failure | undefined {
  for (const { node, version } of kubelets) {
    const why = nodeSkew(version, plan.toActsAs);
    if (why)
      return {
        code: 'VersionSkew',
        message: `the kubelet of node ${node} (${version}) ${why} ${describe(plan.toVersion, plan.toActsAs)}`,
      };
  }
  return undefined;
}
