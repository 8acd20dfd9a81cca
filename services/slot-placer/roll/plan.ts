import type { ClusterSpec } from '../../../shared/contract/cluster.ts';
import type { Plan, Ticket } from '../../../shared/contract/host.ts';
import type { RollRequest } from '../../../shared/contract/request.ts';
import type { CallContext } from '../../../shared/contract/verbs.ts';
import { BatonError } from '../../../shared/errors.ts';
import { checkFence, serverOf, slotOf } from '../../../shared/host/record.ts';
import { allowedProgram } from '../allowed.ts';
import type { Cluster } from '../cluster.ts';
import { distributionOf } from '../distributions/index.ts';
import { readPrograms, runningVersion } from '../programs.ts';
import { checkSpec, versionOf } from '../spec.ts';

/** The programs that a request names by path. Each must be allowed, and be one that the slot has. */
function namedPrograms({ host, name, record }: Cluster, request: RollRequest): Record<string, string> {
  const named = (['k3s', 'kine', 'dumbpipe'] as const).flatMap((program) => {
    const given = request[program];
    if (given === undefined) return [];
    const path = allowedProgram(host, given);
    if (!slotOf(record).programs[program])
      throw new BatonError('BadRequest', `${program}: cluster ${name} does not run ${program}`);
    return [[program, path]];
  });
  return Object.fromEntries(named);
}

async function servingVersion(cluster: Cluster, signal: AbortSignal): Promise<string> {
  const { spec, programs } = slotOf(cluster.record);
  const server = serverOf(cluster.record);
  const program = server && programs[server.name];
  // A server that cannot be asked, as in a repair, is what it said at its gate.
  return program && cluster.isServing(server)
    ? runningVersion(server, program, signal).catch(() => spec.version)
    : spec.version;
}

/** Works out what the new slot would run, and notes it. It starts nothing. */
export async function plan(
  cluster: Cluster,
  input: Ticket & { request: RollRequest; spec?: ClusterSpec },
  context: CallContext,
): Promise<Plan> {
  const { host } = cluster;
  const { from, to, stage } = cluster.roll;
  if (stage !== 'claimed')
    throw new BatonError('RollEnded', `roll ${input.id} had already begun on the host`);
  const serving = slotOf(cluster.record);
  const wanted = input.spec ?? serving.spec;
  const distribution = distributionOf(wanted);
  checkSpec(host, wanted, serving.spec);

  const { version } = input.request;
  const named = namedPrograms(cluster, input.request);
  const paths = {
    ...Object.fromEntries(Object.entries(serving.programs).map(([name, { path }]) => [name, path])),
    ...(version && (await distribution.findPrograms(host, version, context))),
    ...named,
  };
  const [programs, fromVersion] = await Promise.all([
    readPrograms(paths, context.signal),
    servingVersion(cluster, context.signal),
  ]);
  const spec = { ...wanted, version: versionOf(wanted, programs, version) };

  // Fetching may have taken long enough for another roll to claim the cluster.
  if (cluster.roll.id !== input.id) checkFence(cluster.record, input);
  cluster.updateRoll((roll) => Object.assign(roll, { target: { spec, programs } }));
  return {
    from,
    to,
    fromVersion,
    toVersion: spec.version,
    fromActsAs: distribution.actsAs({ ...serving.spec, version: fromVersion }),
    toActsAs: distribution.actsAs(spec),
    digests: Object.fromEntries(Object.entries(programs).map(([name, { digest }]) => [name, digest])),
    idle: spec.idle,
    lastBackup: cluster.record.lastBackup,
  };
}
