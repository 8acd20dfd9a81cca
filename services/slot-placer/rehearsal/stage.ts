import type { CallContext } from '../../../shared/contract/verbs.ts';
import { distributionOf } from '../../../shared/control-plane/distributions/index.ts';
import { writeSettings } from '../../../shared/control-plane/distributions/settings.ts';
import type { Host } from '../../../shared/control-plane/host.ts';
import { Ledger } from '../../../shared/control-plane/ledger.ts';
import { Slot } from '../../../shared/control-plane/members/slot.ts';
import { ensureMember } from '../../../shared/control-plane/members/start.ts';
import { stopMember } from '../../../shared/control-plane/members/stop.ts';
import { ensureCa } from '../../../shared/control-plane/pki/certificates.ts';
import { membersOf } from '../../../shared/control-plane/stack.ts';
import { storeOf } from '../../../shared/control-plane/stores/index.ts';
import { storeCa } from '../../../shared/control-plane/stores/tls.ts';
import type { Identity } from '../../../shared/host/backup-manifest.ts';
import { generationIn } from '../../../shared/host/keys.ts';
import { Layout } from '../../../shared/host/layout.ts';
import { findRecord, type PinnedConfig, recordedClusters, slotOf } from '../../../shared/host/record.ts';
import { discard } from '../../../shared/host/removal.ts';
import { hostRunner } from '../../../shared/host/runner.ts';
import { listIfPresent, replaceFile } from '../../../shared/system/files.ts';
import { missingPrograms } from '../backups/earlier-programs.ts';
import { Cluster } from '../lifecycle/cluster.ts';
import { slotFor } from '../lifecycle/slot-config.ts';

// A rehearsal's copy is a cluster of its own, in a corner of the state directory that no other service reads.

class StageLayout extends Layout {
  override get records(): string {
    return this.path('rehearsals', 'records');
  }

  override cluster(cluster: string, ...segments: string[]): string {
    return this.path('rehearsals', 'clusters', cluster, ...segments);
  }
}

function stageOf(host: Host, name: string): Host {
  const layout = new StageLayout(host.layout.root);
  // Units would have the names of the real cluster's.
  return {
    ...host,
    layout,
    proxy: {},
    runner: hostRunner(layout, { ...host.config, runner: 'process' }),
    ledger: new Ledger(layout.cluster(name, 'ports.json'), host.config.bounds.portHold, async () => 'usable'),
  };
}

/** A path among the copy's files, which go with it. */
export const onStage = ({ layout }: Host, name: string, ...segments: string[]): string =>
  new StageLayout(layout.root).cluster(name, ...segments);

/** The clusters that have a rehearsal's copy, whether it is in use or a crash has left it. */
export function leftRehearsals(host: Host): string[] {
  return [
    ...new Set([...recordedClusters(new StageLayout(host.layout.root)), ...listIfPresent(onStage(host, ''))]),
  ];
}

export async function discardRehearsal(host: Host, name: string): Promise<void> {
  const stage = stageOf(host, name);
  const record = findRecord(stage.layout, name);
  if (record) {
    const copy = new Cluster(stage, record);
    for (const member of record.members.toReversed())
      await stopMember(copy, member, member.slot ? { graceMs: 0 } : {});
  }
  discard(stage.layout.cluster(name));
  discard(stage.layout.record(name));
}

/** These would call out, or write beside the real cluster. */
const outward =
  /^--(audit-|authentication-|authorization-|oidc-|tracing-|egress-selector-|(en|dis)able-admission-plugins|admission-control|peer-)/;

/** The server and its store, and nothing else. Every call to a webhook or an aggregated API leads to a socket that does not exist. */
function isolated({ spec, keys, ...rest }: PinnedConfig, egress: string): PinnedConfig {
  const { name, version, featureGates, encryption, storeQuota } = spec;
  const apiserver = [
    ...(spec.args?.apiserver ?? []).filter((flag) => !outward.test(flag)),
    ...(spec.network?.serviceCidr ? [`--service-cluster-ip-range=${spec.network.serviceCidr}`] : []),
    '--disable-admission-plugins=MutatingAdmissionWebhook,ValidatingAdmissionWebhook',
    `--egress-selector-config-file=${egress}`,
  ];
  return {
    ...rest,
    keys: keys?.encryption && { encryption: keys.encryption },
    bridged: undefined,
    spec: {
      name,
      // No other distribution's server is started, so its store needs no more than this.
      distribution: 'kubernetes',
      version,
      featureGates,
      encryption,
      storeQuota,
      store: { kind: spec.store.kind },
      stack: ['store', 'front', 'server'],
      args: { apiserver },
    },
  };
}

const deadEnd = JSON.stringify({
  apiVersion: 'apiserver.k8s.io/v1beta1',
  kind: 'EgressSelectorConfiguration',
  egressSelections: ['cluster', 'controlplane'].map((name) => ({
    name,
    connection: { proxyProtocol: 'HTTPConnect', transport: { uds: { udsName: '/dev/null/rehearsal' } } },
  })),
});

/** An empty copy of the cluster, with one config in each slot. */
export async function setStage(
  real: Slot<Cluster>,
  [first, second]: [PinnedConfig, PinnedConfig],
  { settings, pki }: Pick<Identity, 'settings' | 'pki'>,
  context: CallContext,
): Promise<Cluster> {
  const { name, front, shared } = real.record;
  const stage = stageOf(real.host, name);
  const egress = stage.layout.cluster(name, 'egress.json');
  const [a, b] = [isolated(first, egress), isolated(second, egress)];
  const programs = { ...shared.programs, ...(await missingPrograms(stage, a, shared.programs, context)) };
  const slots = { a: slotFor(a, a.programs), b: slotFor(b, b.programs) };
  const copy = new Cluster(stage, {
    name,
    incarnation: 'rehearsal',
    state: 'creating',
    activeSlot: 'a',
    front,
    slots,
    shared: { programs, ports: {} },
    members: [],
    fence: 0,
    recentRolls: [],
  });
  copy.update(() => {});
  replaceFile(egress, deadEnd);
  // With CAs of its own, the copy could not reach the real store even by mistake.
  const slot = new Slot(copy);

  await ensureCa(slot.pki(storeCa), storeCa);
  await distributionOf(a.spec).initialise(slot);
  for (const [file, text] of Object.entries(pki))
    if (generationIn(file)?.kind === 'encryption') replaceFile(slot.pki(file), text);
  for (const slot of ['a', 'b'] as const) writeSettings(new Slot(copy, slot).file(''), settings);
  return copy;
}

/** Runs a rehearsal of the cluster, and leaves nothing of it. */
export function onAStage<T>(
  cluster: Cluster,
  context: CallContext,
  work: (context: CallContext) => Promise<T>,
): Promise<T> {
  const clear = (): Promise<void> => discardRehearsal(cluster.host, cluster.name);
  return cluster.rehearsals.runFor(context, (call) =>
    clear()
      .then(() => work(call))
      .finally(clear),
  );
}

/** Starts one slot of the copy. Its server goes straight to the store, since nothing is handed over. */
export async function startOnStage(slot: Slot<Cluster>, signal: AbortSignal): Promise<void> {
  slot.cluster.update((draft) => Object.assign(draft, { activeSlot: slot.name }));
  for (const member of membersOf(slot.config)) {
    if (member.role === 'server') {
      const storeRoute = Number(storeOf(slot.spec).backend(slot).split(':')[1]);
      slot.cluster.update((draft) => Object.assign(slotOf(draft).ports, { storeRoute }));
    }
    await ensureMember(slot, member, signal);
  }
}
