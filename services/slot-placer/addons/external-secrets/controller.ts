import { stackOf } from '../../../../shared/contract/cluster.ts';
import { BatonError } from '../../../../shared/errors.ts';
import { withBound } from '../../../../shared/host/bounds.ts';
import { loopback } from '../../../../shared/system/ports.ts';
import { lastingProblem } from '../../../../shared/time.ts';
import { missingMark } from '../../members/mark.ts';
import type { Member, Site } from '../../members/member.ts';
import { grantAccess, revokeAccess, verbs } from '../access.ts';
import { findProgram, group, installCrds, tool as name, page } from './program.ts';
import { connectVault } from './vault-store.ts';

const rules = [
  { apiGroups: [group, `generators.${group}`], resources: ['*'], verbs: verbs.all },
  { apiGroups: [''], resources: ['secrets'], verbs: verbs.all },
  { apiGroups: [''], resources: ['namespaces', 'serviceaccounts', 'configmaps'], verbs: verbs.read },
  { apiGroups: [''], resources: ['serviceaccounts/token'], verbs: ['create'] },
  { apiGroups: [''], resources: ['events'], verbs: ['create', 'patch'] },
];

/** The vault or the webhook may be on its way back. */
async function connect(site: Site, signal: AbortSignal): Promise<void> {
  const attempt = (): Promise<undefined> => connectVault(site, signal).then(() => undefined);
  const problem = await lastingProblem(attempt, site.host.config.bounds.gate, signal);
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
  async prepare(site, signal) {
    const program = site.program(name);
    await installCrds(site, program, signal);
    if (stackOf(site.spec).includes('vault')) await connect(site, signal);
    return {
      program: program.path,
      args: [`--metrics-addr=${loopback}:${site.port('secretsMetrics')}`],
      env: { KUBECONFIG: await grantAccess(site, name, rules, signal) },
    };
  },
  gate: {
    // It has no health page. Its metrics come up at once, and the log says when its caches are full.
    async probe({ site, logPath, signal }) {
      await page(site.port('secretsMetrics'), '/metrics', signal);
      return missingMark(
        logPath,
        '"msg":"Starting workers","controller":"externalsecret"',
        'that its workers have started',
      );
    },
  },
  leave: (site) => revokeAccess(site, name),
};
