import { execaSync } from 'execa';
import { onPath } from '../../../shared/tools/paths.ts';
import { ownCgroups } from './cgroups.ts';

/** Those of the programs that are not on PATH. */
export const notOnPath = (...programs) => programs.filter((program) => !onPath(program, process.env));

/** The runner gives the tests that are tagged `chaos` mounts of their own, if it can. */
export const whyNoMounts =
  process.env.BATON_TEST_OWN_MOUNTS !== '1' && 'mounting a disk takes root, and `npm test -- FILE`';

/** Why this machine cannot make a test host, if it cannot. `missing` names what else the test lacks. */
export function whyNoHost(missing = []) {
  if (process.platform !== 'linux' || process.getuid() !== 0) return 'a test host needs root on Linux';
  const all = [...notOnPath('bash', 'unshare', 'nsenter', 'ip'), ...missing];
  if (all.length > 0) return `missing: ${all.join(', ')} (.ci/packages installs what comes from Debian)`;
  // With v2 alone, a cgroup that holds processes, as ours does, hands no controller to its children.
  if (!ownCgroups().some(({ controllers }) => controllers === 'memory')) return 'a test host needs cgroup v1';
  const { failed, stderr } = execaSync('unshare', ['-mCpfnui', '--mount-proc', 'true'], { reject: false });
  return failed ? `this machine allows no namespaces: ${stderr}` : undefined;
}
