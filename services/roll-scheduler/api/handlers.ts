import type { apiVerbs } from '../../../shared/contract/api.ts';
import type { Handlers } from '../../../shared/contract/verbs.ts';
import { BatonError } from '../../../shared/system/errors.ts';
import { versions } from '../channel/lists.ts';
import { askHost, describeOn, fetchOptions } from '../hosts/calls.ts';
import { hostOf } from '../hosts/census.ts';
import { forgetHost, setCordon } from '../hosts/placement.ts';
import { Roster } from '../hosts/roster.ts';
import type { Scheduler } from '../storage.ts';
import { hostWithBackup, listBackups } from './backups.ts';
import { listChannels, steerChannel } from './channels.ts';
import { decide } from './decide.ts';
import { deleteCluster } from './delete.ts';
import { applyFiles, applyLatest, planFiles, stageFile } from './files.ts';
import { listFleets, rollFleet, steerFleet } from './fleet.ts';
import { issue, listCredentials, revoke, rotate } from './keys.ts';
import { move } from './move.ts';
import { changeFor, foresee } from './plan.ts';
import { rebuild } from './rebuild.ts';
import { recover, restore } from './revive.ts';
import { status, statusWithNodes, surveyHosts } from './status.ts';

export function apiHandlers(scheduler: Scheduler): Handlers<typeof apiVerbs> {
  const { index, config } = scheduler;
  const roster = new Roster(scheduler.bus);
  return {
    async apply(input, context) {
      const applied = await applyLatest(scheduler, input, context);
      return { ...applied, id: applied.action === 'roll' && !input.dryRun ? input.id : undefined };
    },
    planFiles: (input) => planFiles(scheduler, input),
    stageFile: (input) => stageFile(scheduler, input).then(() => ({})),
    applyFiles: (input, context) => applyFiles(scheduler, input, context),
    async get({ cluster }) {
      const { spec, state } = await describeOn(scheduler, await hostOf(scheduler, cluster), cluster);
      if (state === 'stopped')
        throw new BatonError(
          'ClusterDeleted',
          `${cluster} was deleted: \`baton apply\` starts it again on its data`,
        );
      return spec;
    },
    delete: (input, context) => deleteCluster(scheduler, roster, input, context),
    plan: (input, context) => foresee(scheduler, input.cluster, changeFor(input), context),
    async rehearse(input, context) {
      const { cluster } = input;
      const options = {
        ...fetchOptions(scheduler, context),
        timeoutMs: config.bounds.fetch + config.bounds.backup,
      };
      return askHost(
        scheduler,
        await hostOf(scheduler, cluster),
        ['slot-placer', 'rehearse'],
        { cluster, operation: changeFor(input) },
        options,
      );
    },
    rehearseRestore: async (input, context) =>
      askHost(
        scheduler,
        await hostWithBackup(scheduler, input.cluster, input.backup),
        ['slot-placer', 'rehearseRestore'],
        input,
        {
          ...fetchOptions(scheduler, context),
          timeoutMs: config.bounds.fetch + config.bounds.backup,
        },
      ),
    promote: (input, { login }) => decide(scheduler, 'promote', { ...input, login }),
    abort: (input, { login }) => decide(scheduler, 'abort', { ...input, login }),
    issue: (input, { login }) => issue(scheduler, { ...input, login }),
    credentials: (input) => listCredentials(scheduler, input),
    revoke: (input, context) => revoke(scheduler, input, context),
    rotate: (input, { login }) => rotate(scheduler, { ...input, login }).then(() => ({ id: input.id })),
    backup: async (input, context) =>
      askHost(scheduler, await hostOf(scheduler, input.cluster), ['slot-placer', 'takeBackup'], input, {
        ...fetchOptions(scheduler, context),
        timeoutMs: config.bounds.backup,
        bound: 'backup',
      }),
    backups: ({ cluster }) => listBackups(scheduler, cluster),
    restore: (input, context) => restore(scheduler, input, context),
    recover: (input, context) => recover(scheduler, input, context),
    move: async (input, context) => ({ id: input.id, ...(await move(scheduler, input, context)) }),
    rebuild: (input, context) => rebuild(scheduler, input, context),
    rollFleet: (input, context) => rollFleet(scheduler, input, context),
    steerFleet: (input, { login }) => steerFleet(scheduler, input, login),
    versions: (input, context) => versions(scheduler, input, context),
    channels: () => listChannels(scheduler),
    steerChannel: (input, context) => steerChannel(scheduler, input, context).then(() => ({})),
    fleets: ({ id }) => listFleets(scheduler, id),
    status: ({ cluster, nodes }) => (nodes ? statusWithNodes : status)(scheduler, cluster),
    hosts: ({ account }) => surveyHosts(scheduler, roster, account),
    cordon: ({ host, cordoned }) => setCordon(scheduler, host, cordoned).then(() => ({})),
    forgetHost: ({ host }) => forgetHost(scheduler, host),
    whoami: async (_, { login }) => ({ login }),
    list: async () => (await index.keys()).sort(),
    logs: async ({ host, ...query }) =>
      askHost(scheduler, host ?? (await hostOf(scheduler, query.cluster)), ['slot-placer', 'logs'], query),
  };
}
