import { stackOf } from '../../../contract/cluster.ts';
import { withBound } from '../../../host/bounds.ts';
import { BatonError } from '../../../system/errors.ts';
import { page } from '../../../system/page.ts';
import { loopback } from '../../../system/ports.ts';
import { lastingProblem } from '../../../system/time.ts';
import { missingMark } from '../../members/mark.ts';
import type { Member } from '../../members/member.ts';
import type { Slot } from '../../members/slot.ts';
import { grantAccess, revokeAccess, verbs } from '../access.ts';
import { findProgram, group, installCrds, tool as name } from './program.ts';
import { connectVault } from './vault-store.ts';

const rules = [
  { apiGroups: [group, `generators.${group}`], resources: ['*'], verbs: verbs.all },
  { apiGroups: [''], resources: ['secrets'], verbs: verbs.all },
  { apiGroups: [''], resources: ['namespaces', 'serviceaccounts', 'configmaps'], verbs: verbs.read },
  { apiGroups: [''], resources: ['serviceaccounts/token'], verbs: ['create'] },
  { apiGroups: [''], resources: ['events'], verbs: ['create', 'patch'] },
];

/** The vault or the webhook may be on its way back. */
async function connect(slot: Slot, signal: AbortSignal): Promise<void> {
  const attempt = (): Promise<undefined> => connectVault(slot, signal).then(() => undefined);
  const problem = await lastingProblem(attempt, slot.host.config.bounds.gate, signal);
  if (problem)
    throw new BatonError(
      'GateFailed',
      withBound(`${name} could not be connected to the vault: ${problem}`, 'gate'),
    );
}

export const externalSecrets: Member = {
  name,
  role: 'addon',
  shared: true,
  listens: true,
  ports: ['secretsMetrics'],
  dials: ['vault'],
  settings: (spec) => stackOf(spec).includes('vault'),
  findPrograms: async (host, _, context) => ({ [name]: await findProgram(host, context) }),
  async prepare(slot, signal) {
    const program = slot.program(name);
    await installCrds(slot, program, signal);
    if (stackOf(slot.spec).includes('vault')) await connect(slot, signal);
    return {
      program: program.path,
      args: [`--metrics-addr=${loopback}:${slot.port('secretsMetrics')}`],
      env: { KUBECONFIG: await grantAccess(slot, name, rules, signal) },
    };
  },
  gate: {
    // It has no health page. Its metrics come up at once, and the log says when its caches are full.
    async probe({ slot, logPath, signal }) {
      await page(slot.port('secretsMetrics'), '/metrics', signal);
      return missingMark(
        logPath,
        '"msg":"Starting workers","controller":"externalsecret"',
        'that its workers have started',
      );
    },
  },
  leave: (slot) => revokeAccess(slot, name),
};
