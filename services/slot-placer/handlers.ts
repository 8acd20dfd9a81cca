import { policyOf } from '../../shared/contract/cluster.ts';
import type { Ending, HostVerbs, Permit } from '../../shared/contract/host.ts';
import { credentialsPerPage } from '../../shared/contract/keys.ts';
import type { CallContext, Handlers } from '../../shared/contract/verbs.ts';
import type { Host } from '../../shared/control-plane/host.ts';
import { issueCredential } from '../../shared/control-plane/pki/issue.ts';
import { idOf } from '../../shared/control-plane/stores/identity.ts';
import { backupsIn } from '../../shared/host/backup-manifest.ts';
import { expiryOf } from '../../shared/host/certificates.ts';
import { credentialsOf } from '../../shared/host/credentials.ts';
import { refuseBetweenFormats } from '../../shared/host/downgrade.ts';
import { checkFence, otherReplicas, requireServing, slotOf } from '../../shared/host/record.ts';
import { listVersions } from '../../shared/host/versions.ts';
import { BatonError, type Failure } from '../../shared/system/errors.ts';
import { availableMemory } from '../../shared/system/memory.ts';
import { checkBackup } from './backups/open.ts';
import { beginRestore } from './backups/restore.ts';
import { isSteady } from './backups/take.ts';
import { checkBackupPolicy } from './backups/targets.ts';
import { prepareKeys } from './keys/prepare.ts';
import { revoke } from './keys/revoke.ts';
import type { Cluster } from './lifecycle/cluster.ts';
import type { Clusters } from './lifecycle/clusters.ts';
import { hostCapacity } from './lifecycle/promises.ts';
import { vet } from './lifecycle/vet.ts';
import { rehearse } from './rehearsal/rehearse.ts';
import { rehearseRestore } from './rehearsal/restore.ts';
import { describedSpec } from './replicas/examine.ts';
import { replicaHandlers } from './replicas/handlers.ts';
import { displaceRoll, undoCommitted } from './roll/abort.ts';
import { backUp } from './roll/backup.ts';
import { claim, endingOf, runStep } from './roll/claim.ts';
import { commit } from './roll/commit.ts';
import { finishRoll } from './roll/finish.ts';
import { rollLink } from './roll/link.ts';
import { keepPaused } from './roll/pause.ts';
import { place } from './roll/place.ts';
import { plan, preview } from './roll/plan.ts';
import { sendCanary } from './roll/terminating.ts';
import { readLogs } from './upkeep/logs.ts';

function requireEnding(cluster: Cluster, id: string): Ending {
  const ending = endingOf(cluster, id);
  if (!ending) throw new BatonError('RollEnded', `the host knows nothing of roll ${id}`);
  return ending;
}

export function handlersFor(host: Host, clusters: Clusters): Handlers<HostVerbs['slot-placer']> {
  function step<T>(
    permit: Permit,
    { signal, note }: CallContext,
    work: (cluster: Cluster, context: CallContext) => Promise<T>,
  ): Promise<T> {
    const cluster = clusters.get(permit.cluster);
    return runStep(cluster, permit, (cancelled) => {
      if (cluster.roll.id !== permit.id)
        throw new BatonError('RollEnded', `the host has ended roll ${permit.id}`);
      return work(cluster, { signal: AbortSignal.any([signal, cancelled]), note });
    });
  }

  function serving({ cluster: name }: { cluster: string }): Cluster {
    const cluster = clusters.get(name);
    requireServing(cluster.record);
    return cluster;
  }

  /** Ends the roll, or says how it ended. With a failure it is undone, if it still can be. */
  async function finish(permit: Permit, failure?: Failure): Promise<Ending> {
    const cluster = clusters.get(permit.cluster);
    if (!endingOf(cluster, permit.id)) {
      checkFence(cluster.record, permit);
      if (failure) void cluster.commands.cancel('the roll was aborted');
      await runStep(cluster, permit, async () => {
        if (cluster.record.roll?.id !== permit.id) return;
        if (failure) await undoCommitted(cluster, failure);
        await finishRoll(cluster, failure ?? { code: 'RollEnded', message: 'the roll was never committed' });
      });
    }
    return requireEnding(cluster, permit.id);
  }

  return {
    ...replicaHandlers(host, clusters),

    room: async () => ({
      availableBytes: availableMemory(),
      capacity: hostCapacity(host),
      clusters: clusters.names(),
      lineups: clusters.lineups(),
      followers: clusters.loaded().flatMap(({ name, record }) => (slotOf(record).spec.channel ? name : [])),
    }),
    versions: ({ distribution, maxAgeMs }) => listVersions(host, distribution, maxAgeMs),
    async describe({ cluster }) {
      const { record, host } = clusters.get(cluster);
      if (record.movedTo) requireServing(record);
      return {
        spec: describedSpec(record),
        lineup: record.replica?.lineup,
        state: record.state,
        front: record.front,
        certificates: expiryOf(host.layout, record),
        id: idOf(host.layout, record),
        incarnation: record.incarnation,
        recreatedAt: record.recreatedAt,
        stoppedAt: record.stoppedAt,
        createdAt: record.createdAt,
        emulates: slotOf(record).emulates,
        wentBackFrom: record.wentBackFrom,
      };
    },
    async history({ cluster }) {
      const { record } = clusters.get(cluster);
      return [...record.recentRolls, ...(record.roll && !isSteady(record) ? [{ id: record.roll.id }] : [])];
    },
    vet: (input, context) => vet(host, input, context).then(() => ({})),
    async create({ spec, repair }, context) {
      refuseBetweenFormats(host.layout);
      await clusters.create(spec, context, repair);
      return {};
    },
    async update(input) {
      refuseBetweenFormats(host.layout);
      const cluster = clusters.get(input.cluster);
      checkBackupPolicy(cluster.host, input, slotOf(cluster.record).spec);
      cluster.update((draft) => {
        // A roll under way must not bring the old values back.
        const specs = [draft.slots.a?.spec, draft.slots.b?.spec, draft.roll?.target?.spec];
        for (const spec of specs) if (spec) Object.assign(spec, policyOf(input));
        if (input.advertiseAddress === draft.front.advertiseAddress)
          for (const spec of specs) if (spec) spec.advertiseAddress ??= input.advertiseAddress;
      });
      return {};
    },
    delete: ({ cluster, purge, incarnation }) =>
      clusters.delete(cluster, purge, incarnation).then(() => ({})),
    standDown: async ({ cluster, movedTo }) => clusters.standDown(cluster, movedTo).then(() => ({})),
    logs: async (query) => readLogs(clusters.get(query.cluster), query),

    preview: async (input, context) => (await preview(serving(input), input.operation, context)).plan,
    rehearse: async (input, context) => rehearse(serving(input), input.operation, context),
    rehearseRestore: async (input, context) => rehearseRestore(clusters.get(input.cluster), input, context),
    issue: async (input) => issueCredential(host.layout, serving(input).record, input),
    credentials: async ({ offset = 0, ...input }) =>
      credentialsOf(host.layout, serving(input).record).slice(offset, offset + credentialsPerPage),
    revoke: async (input) => revoke(serving(input), input),
    takeBackup: async ({ cluster }, context) => clusters.backUp(cluster, context),
    async listBackups({ cluster }) {
      return backupsIn(clusters.get(cluster).host.layout.cluster(cluster, 'backups'));
    },
    checkBackup: (input) =>
      checkBackup(clusters.get(input.cluster).host, input.cluster, input).then(() => ({})),
    async recreate(input, context) {
      refuseBetweenFormats(host.layout);
      return clusters.recreate(input, context);
    },

    async claim(input) {
      const cluster = clusters.get(input.cluster);
      const { replica } = requireServing(cluster.record);
      if (!input.forReplica && otherReplicas(cluster.record).length > 0)
        return { known: false, lineup: replica?.lineup };
      if (input.displace) displaceRoll(cluster, input.id);
      return claim(cluster, input.id, input.digest);
    },
    plan: (input, context) => step(input, context, (cluster, call) => plan(cluster, input, call)),
    backUp: (permit, context) => step(permit, context, backUp),
    place: (permit, context) =>
      step(permit, context, (cluster, call) => prepareKeys(cluster, call).then(() => place(cluster, call))),
    keepPaused: (permit, context) => step(permit, context, keepPaused),
    canary: (input, context) => step(input, context, (cluster) => sendCanary(cluster, input.share)),
    async restore(input, context) {
      if (!endingOf(clusters.get(input.cluster), input.id))
        await step(input, context, (cluster, call) => beginRestore(cluster, input, call));
      return finish(input);
    },
    commit: (permit, context) => step(permit, context, commit),
    retire: (permit) => finish(permit),
    async rollLink(input, context) {
      const cluster = clusters.get(input.cluster);
      if (!endingOf(cluster, input.id))
        await step(input, context, (_, call) => rollLink(cluster, input, call));
      return requireEnding(cluster, input.id);
    },
    abort: (input) => finish(input, input.failure),
  };
}
