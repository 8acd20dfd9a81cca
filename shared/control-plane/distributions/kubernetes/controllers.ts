import { readFileSync } from 'node:fs';
import { podRange, serviceRange } from '../../../contract/network-rules.ts';
import { caNames } from '../../../host/keys.ts';
import { isReplicated } from '../../../host/record.ts';
import { readLease } from '../../../kube/objects.ts';
import { replaceFile } from '../../../system/files.ts';
import { loopback } from '../../../system/ports.ts';
import { isOurs } from '../../members/leases.ts';
import type { GateContext, Member } from '../../members/member.ts';
import type { Slot } from '../../members/slot.ts';
import { issueTo } from '../../pki/certificates.ts';
import { writeKubeconfig } from '../../pki/credentials.ts';
import { keyFile, trustFile } from '../../pki/slot-keys.ts';
import { commandLine, type Flags } from '../command-line.ts';
import { featureFlags, schedulerArgs } from '../settings.ts';

interface Controller {
  /** Its program, its lease and, after `system:`, the user that the built-in roles are bound to. */
  name: string;
  /** Its key under `args`, and its port's purpose. */
  key: 'controllerManager' | 'scheduler';
  flags(slot: Slot): Flags;
  /** Whether, as the leader, it is at work, going by its `/healthz?verbose`. */
  atWork(health: string): boolean;
  passes?: number;
}

async function health({ slot, signal, client }: GateContext, { key }: Controller): Promise<string> {
  const api = client(key, () => slot.apiAt(key));
  // Under coordinated leader election, that check waits for a list which a trial has no right to read.
  const { status, body } = await api.fetch('/healthz?verbose&exclude=informer-sync', { signal });
  if (status !== 200) throw new Error(`/healthz answered ${status}`);
  return body;
}

async function leads(context: GateContext, controller: Controller): Promise<string | undefined> {
  const { slot, since, signal, client } = context;
  const checks = await health(context, controller);
  const api = client('server', () => slot.api());
  const { holderIdentity, renewTime = '' } = (await readLease(api, controller.name, signal))?.spec ?? {};
  // It stands by for another host's, whose clock may differ.
  if (holderIdentity && !isOurs(holderIdentity) && isReplicated(slot.record)) return undefined;
  // The last holder was dead before this one started, so a later renewal is a live leader's.
  if (!holderIdentity || !(Date.parse(renewTime) >= since))
    return `its lease is ${holderIdentity ? `still with ${holderIdentity}` : 'not held'}`;
  return isOurs(holderIdentity) && !controller.atWork(checks)
    ? 'it leads, but has not started its work'
    : undefined;
}

/**
 * With Kubernetes's own 15 s, 10 s and 2 s, a standby would take over from a dead host after up to 20 s. A leader that
 * cannot renew stops within the deadline and one retry, which is well before another can begin.
 */
export const replicaElection = { leaseSeconds: 12, renewSeconds: 8, retrySeconds: 1 };

const electionFlags = ({ record }: Slot): Flags =>
  isReplicated(record)
    ? {
        'leader-elect-lease-duration': `${replicaElection.leaseSeconds}s`,
        'leader-elect-renew-deadline': `${replicaElection.renewSeconds}s`,
        'leader-elect-retry-period': `${replicaElection.retrySeconds}s`,
      }
    : {};

/** The three times must fit each other, so a user who sets one sets all. */
export const setsElectionTimes = (args: string[] = []): boolean =>
  args.some((flag) => /^--leader-elect-(lease-duration|renew-deadline|retry-period)\b/.test(flag));

function memberFor(controller: Controller): Member {
  const { name, key } = controller;
  const cueFile = `${name}-authorization.kubeconfig`;
  const prepareAs =
    (commonName: string): Member['prepare'] =>
    async (slot) => {
      const kubeconfig = slot.file(`${name}.kubeconfig`);
      const [serving] = await Promise.all([
        issueTo(slot.file(`${name}.pem`), slot.issuer(caNames.server), {
          commonName: name,
          hosts: [loopback, 'localhost'],
        }),
        // Its own slot's server, not the front: a controller must never be newer than its server.
        writeKubeconfig(slot, kubeconfig, { commonName }, { host: loopback, port: slot.port('server') }),
      ]);
      replaceFile(slot.file(cueFile), readFileSync(kubeconfig, 'utf8'));
      const flags: Flags = {
        'bind-address': loopback,
        'secure-port': slot.port(key),
        'tls-cert-file': serving,
        'tls-private-key-file': serving,
        kubeconfig,
        'authentication-kubeconfig': kubeconfig,
        'authorization-kubeconfig': slot.file(cueFile),
        'authentication-skip-lookup': true,
        'client-ca-file': trustFile(slot, caNames.client),
        'leader-elect': true,
        ...(!setsElectionTimes(slot.spec.args?.[key]) && electionFlags(slot)),
        profiling: false,
        ...featureFlags(slot.config),
        ...controller.flags(slot),
      };
      const extra = key === 'scheduler' ? schedulerArgs(slot, kubeconfig) : slot.spec.args?.[key];
      return { program: slot.program(name).path, args: commandLine(flags, extra) };
    };

  const common = { name, role: 'controller', listens: true } as const;
  return {
    ...common,
    ports: [key],
    lease: name,
    cueFile,
    prepare: prepareAs(`system:${name}`),
    gate: { passes: controller.passes, probe: (context) => leads(context, controller) },
    trial: {
      ...common,
      ports: [key],
      // No role is bound to this user.
      prepare: prepareAs('baton-trial'),
      gate: { passes: 2, probe: (context) => health(context, controller).then(() => undefined) },
    },
  };
}

function signerFlags(slot: Slot): Flags {
  const signers = {
    'kube-apiserver-client': caNames.client,
    'kubelet-client': caNames.client,
    'kubelet-serving': caNames.server,
    'legacy-unknown': caNames.server,
  };
  return Object.fromEntries(
    Object.entries(signers).flatMap(([signer, ca]) => [
      [`cluster-signing-${signer}-cert-file`, `${slot.issuer(ca)}.crt`],
      [`cluster-signing-${signer}-key-file`, `${slot.issuer(ca)}.key`],
    ]),
  );
}

export const controllerManager = memberFor({
  name: 'kube-controller-manager',
  key: 'controllerManager',
  flags: (slot) => ({
    'cluster-name': slot.record.name,
    'use-service-account-credentials': true,
    'root-ca-file': trustFile(slot, caNames.server),
    'service-account-private-key-file': keyFile(slot, 'service-account'),
    'service-cluster-ip-range': serviceRange(slot.spec),
    ...(slot.spec.network && { 'allocate-node-cidrs': true, 'cluster-cidr': podRange(slot.spec) }),
    // These two serve `kubeadm join`.
    controllers: '*,bootstrapsigner,tokencleaner',
    // The default is under /usr/libexec, which it would create.
    'flex-volume-plugin-dir': slot.file('volume-plugins'),
    // As it starts it fetches a token and a list for each controller. At the default 20 requests
    // a second, that is most of the time without controllers.
    'kube-api-qps': 100,
    'kube-api-burst': 200,
    ...signerFlags(slot),
  }),
  // They then fill their caches, and the start of the next member would compete for the CPU.
  passes: 6,
  // Each controller adds a check when all have started.
  atWork: (checks) => /^\[\+\](?!leaderElection |ping |informer-sync )/m.test(checks),
});

export const scheduler = memberFor({
  name: 'kube-scheduler',
  key: 'scheduler',
  flags: () => ({}),
  atWork: () => true,
});
