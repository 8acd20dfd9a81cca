import { realpath } from 'node:fs/promises';
import type { SlotName } from '../../shared/contract/fields.ts';
import type { ForeignInstallation } from '../../shared/host/definitions.ts';
import { type Installation, leaseAge } from '../../shared/host/observe/conditions.ts';
import { driftOf } from '../../shared/host/observe/drift.ts';
import { Api, type Endpoint, using } from '../../shared/kube/api.ts';
import { readKubeconfig } from '../../shared/kube/kubeconfig.ts';
import type { Lease } from '../../shared/kube/objects.ts';
import { askProgram } from '../../shared/system/ask.ts';
import { acceptsConnections } from '../../shared/system/ports.ts';
import { identify, listenerOf, type ProcessId } from '../../shared/system/procfs.ts';

const askFrontMs = 10_000;

/** An installation that Baton does not run. */
export interface Foreign extends ForeignInstallation {
  name: string;
  endpoint?: Endpoint;
  /** The collection that has its lease, and the lease's name. */
  leases: string;
  leaseName: string;
}

export function openForeign(installations: Record<string, ForeignInstallation>): Promise<Foreign[]> {
  const open = Object.entries(installations).map(async ([name, installation]) => {
    const { kubeconfig, lease } = installation;
    const [namespace, leaseName = ''] = lease.split('/');
    const endpoint = kubeconfig
      ? await readKubeconfig(kubeconfig, `installations.${name}.kubeconfig`)
      : undefined;
    return {
      ...installation,
      name,
      endpoint,
      leaseName,
      leases: `/apis/coordination.k8s.io/v1/namespaces/${namespace}/leases`,
    };
  });
  return Promise.all(open);
}

async function askFront([program = '', ...args]: string[], signal: AbortSignal): Promise<string | undefined> {
  const { failure, stdout, stderr } = await askProgram(program, args, {
    // Our own environment is not passed on, because it holds the NATS login.
    env: { PATH: process.env.PATH },

    timeout: askFrontMs,
    signal,
  });
  if (failure) throw new Error(`${program} failed (${failure}): ${stderr}`);
  const backend = stdout.trim();
  if (backend && !/^[\w.:[\]-]{1,255}:\d+$/.test(backend)) throw new Error(`${program} printed no HOST:PORT`);
  return backend || undefined;
}

/** A slot's process is the one that listens on its port. */
async function listenerOn(port: number): Promise<ProcessId | undefined> {
  const pid = listenerOf(port);
  if (pid) return identify(pid);
  if (await acceptsConnections(port))
    throw new Error(`the process on port ${port} is not one that this account can read`);
  return undefined;
}

export async function observeForeign(
  foreign: Foreign,
  staleAfterMs: number,
  signal: AbortSignal,
): Promise<Installation> {
  const frontBackend = await askFront(foreign.front, signal);
  const slots = await Promise.all(
    Object.entries(foreign.slots).map(async ([slot, unit]) => ({
      ...unit,
      slot: slot as SlotName,
      instance: await listenerOn(unit.port),
    })),
  );
  const active = frontBackend
    ? slots.find(({ port }) => frontBackend.endsWith(`:${port}`))
    : slots.find(({ instance }) => instance);
  if (!active) return { frontBackend, lease: { stale: false } };

  const {
    slot: activeSlot,
    instance,
    digest,
    command: [named = '', ...args],
  } = active;
  const name = `slot ${activeSlot} of ${foreign.name}`;
  if (!instance)
    return { activeSlot, frontBackend, drift: `${name} is not running`, lease: { stale: false } };
  const program = await realpath(named).catch(() => named);
  const lease =
    foreign.endpoint &&
    (await using(new Api(foreign.endpoint), (api) =>
      api.find<Lease>(`${foreign.leases}/${foreign.leaseName}`, { signal }),
    ));
  return {
    activeSlot,
    frontBackend,
    drift: await driftOf({ name, instance, program, args, digest, ready: true }),
    lease: leaseAge(lease?.spec?.renewTime, Date.now(), staleAfterMs),
  };
}
