import { existsSync } from 'node:fs';
import type { replicaVerbs } from '../../../shared/contract/host-replicas.ts';
import type { CallContext, Handlers } from '../../../shared/contract/verbs.ts';
import type { Host } from '../../../shared/control-plane/host.ts';
import { heed } from '../../../shared/control-plane/lineup.ts';
import { isEntryFile } from '../../../shared/host/credential-files.ts';
import { refuseBetweenFormats } from '../../../shared/host/downgrade.ts';
import { requireServing } from '../../../shared/host/record.ts';
import { reviewFront } from '../keys/revoke.ts';
import type { Cluster } from '../lifecycle/cluster.ts';
import type { Clusters } from '../lifecycle/clusters.ts';
import { leave } from './aside.ts';
import { examine } from './examine.ts';
import { serve } from './join.ts';
import { offer } from './offer.ts';
import { pack, takeKeyFiles, unpack } from './parcel.ts';
import { unreachableAmong } from './peers.ts';
import { rebuild } from './rebuild.ts';
import { renewStore } from './renew-store.ts';
import { admit, expel, markBehind, promote } from './sponsor.ts';
import { obey } from './upkeep.ts';
export function replicaHandlers(host: Host, clusters: Clusters): Handlers<typeof replicaVerbs> {
  function running(name: string): Cluster {
    const cluster = clusters.get(name);
    requireServing(cluster.record);
    return cluster;
  }

  /** A change of the replica takes turns with the steps of its rolls. */
  function inTurn<T>(
    name: string,
    context: CallContext,
    work: (cluster: Cluster, context: CallContext) => Promise<T>,
  ): Promise<T> {
    return running(name).commands.runFor(context, (call) => work(running(name), call));
  }

  const done = (): Record<string, never> => ({});

  return {
    examine: async ({ cluster }) => examine(running(cluster)),
    offer: (input, context) => offer(host, input, context),
    reach: ({ seats }) => unreachableAmong(seats),
    admit: async (input, context) =>
      inTurn(input.cluster, context, (cluster, call) => admit(cluster, input, call)),
    pack: async ({ cluster, to }) => ({ parcel: await pack(running(cluster), to) }),
    async join({ cluster, parcel }, context) {
      refuseBetweenFormats(host.layout);
      await clusters.join(cluster, parcel, context);
      return {};
    },
    promote: async (input, context) => promote(running(input.cluster), input.host, context).then(done),
    serve: async ({ cluster }, context) => inTurn(cluster, context, serve),
    markBehind: async (input) => markBehind(running(input.cluster), input),
    leave: async (input, context) =>
      inTurn(input.cluster, context, (cluster, call) => leave(cluster, input.epoch, call)),
    expel: async (input, context) => expel(running(input.cluster), input, context),
    async follow({ cluster: name, lineup }) {
      const cluster = clusters.get(name);
      heed(cluster, lineup);
      await obey(cluster, clusters);
      return {};
    },
    async receive({ cluster: name, parcel }) {
      const opened = await unpack(host, name, parcel);
      const cluster = running(name);
      if (opened.rekeyed) cluster.update((draft) => Object.assign(draft, { rekeyed: true }));
      takeKeyFiles(host, opened, (file) => isEntryFile(file) && !existsSync(host.layout.pki(name, file)));
      await reviewFront(cluster);
      return {};
    },
    renewStore: async (input, context) =>
      inTurn(input.cluster, context, (cluster, call) => renewStore(cluster, input, call)).then(done),
    rebuild: (input, context) =>
      clusters.exclusively(input.cluster, () => rebuild(running(input.cluster), input, context)),
  };
}
