import { existsSync } from 'node:fs';
import { terminates } from '../../shared/contract/front.ts';
import type { Layout } from '../../shared/host/layout.ts';
import {
  awaitsItsPort,
  backendOf,
  bindingsOf,
  type ClusterRecord,
  isDiverted,
  memberOf,
  recordFinder,
  serverOf,
  servingPeers,
  slotOf,
} from '../../shared/host/record.ts';
import { nameOf } from '../../shared/host/relay/binding.ts';
import type { RelayClient } from '../../shared/host/relay/client.ts';
import { type RouteStatus, switchLapseMs } from '../../shared/host/relay/protocol.ts';
import { courseOf, serverArgsOf } from '../../shared/host/terminator/course.ts';
import { hasCode } from '../../shared/system/errors.ts';
import { isAlive } from '../../shared/system/procfs.ts';
import { Serial } from '../../shared/system/serial.ts';
import type { Terminators } from './terminators.ts';

/** The front is pointed at a server only while the server and its slot's own store have passed their gates and are alive. */
function wantedBackend(record: ClusterRecord): string | undefined {
  const server = serverOf(record);
  // slot-placer is deciding whether to undo a new minor. That is possible only until the new server has had a client.
  if (!server || (record.roll?.undo && record.roll.to === record.activeSlot)) return undefined;
  const { stack = [], programs } = slotOf(record);
  const stores = stack.slice(0, Math.max(0, stack.indexOf(server.name))).filter((name) => name in programs);
  const path = [...stores.map((name) => memberOf(record, name, record.activeSlot)), server];
  return path.every((member) => member?.ready && isAlive(member.instance)) ? backendOf(record) : undefined;
}

/** After a boot, the front already points at the server that is starting. It needs a terminator to hold requests meanwhile. */
function awaitedBackend(record: ClusterRecord, front: RouteStatus | undefined): string | undefined {
  const isSame = front?.via && !record.roll && serverOf(record) && front.backend === backendOf(record);
  return isSame && terminates(slotOf(record).spec) ? front.backend : undefined;
}

/** A replica's front forwards to the others while it has no server. It needs the slot's port, flags and certificates for that. */
function absentBackend(
  layout: Layout,
  record: ClusterRecord,
  front: RouteStatus | undefined,
): string | undefined {
  const slot = record.slots[record.activeSlot];
  if (!record.replica || !slot?.ports.server || !terminates(slot.spec)) return undefined;
  const backend = backendOf(record);
  // In a roll, pointing the front at a slot tells slot-placer that the slot may have had a client.
  if (front?.backend !== backend && (record.roll || servingPeers(record).length === 0)) return undefined;
  if (!serverArgsOf(layout, record)) return undefined;
  const { named: _, ...files } = courseOf(layout, record).keys;
  return Object.values(files).every(existsSync) ? backend : undefined;
}

const clusterOfRoute = ({ route }: RouteStatus): string => route.replace(/\/.*/, '');

/** Keeps each front on the slot that its record names. Nothing else ever moves a front. */
export class Fronts {
  readonly #layout: Layout;
  readonly #findRecord: ReturnType<typeof recordFinder>;
  readonly #relay: RelayClient;
  readonly #terminators: Terminators;
  // A front's changes run one at a time, and each reads the record anew, so that an older record never overtakes a newer one.
  readonly #serial = new Serial();

  constructor(layout: Layout, relay: RelayClient, terminators: Terminators) {
    this.#terminators = terminators;
    this.#layout = layout;
    this.#findRecord = recordFinder(layout);
    this.#relay = relay;
  }

  /**
   * The clusters that the relay has routes for. This includes a cluster that was deleted while the relay was
   * down, and has no record.
   */
  async routed(): Promise<string[]> {
    return [...new Set((await this.#relay.send('list', {})).map(clusterOfRoute))];
  }

  /** Returns whether the front now leads to a server, or to the other replicas if it is diverted. */
  converge(route: string): Promise<boolean> {
    return this.#serial.run(route, () => this.#follow(route));
  }

  async #follow(route: string): Promise<boolean> {
    const routes = await this.#relay.send('list', {});
    const notAfter = Date.now() + switchLapseMs;
    const record = this.#findRecord(route);
    if (!record || record.state === 'stopped') {
      this.#terminators.stop(route);
      for (const each of routes)
        if (clusterOfRoute(each) === route) await this.#relay.send('close', { route: each.route });
      return false;
    }
    if (record.state === 'deleting' || awaitsItsPort(record)) return false;

    const front = routes.find((each) => each.route === route);
    const [own, ...also] = bindingsOf(record);
    const moved =
      !front || [front, ...(front.also ?? [])].map(nameOf).join() !== [own, ...also].map(nameOf).join();
    try {
      if (moved)
        await this.#relay.send('open', { route, ...own, ...(also.length > 0 && { also }), notAfter });
    } catch (error) {
      if (hasCode(error, 'Expired')) return this.#follow(route);
      // The relay goes on trying that port, and the front's other ports need their backend.
      if (!hasCode(error, 'PortTaken') || also.length === 0) throw error;
    }
    const serving = wantedBackend(record);
    const backend = serving ?? awaitedBackend(record, front) ?? absentBackend(this.#layout, record, front);
    if (!backend) return false;
    try {
      const via = await this.#terminators.provide(record, front?.via);
      // The terminators are switched first. Whoever then sees the new backend in the relay knows that they use it too.
      await this.#terminators.follow(record, notAfter);
      if (backend !== front?.backend || via !== front.via)
        await this.#relay.send('set', { route, backend, via, notAfter });
    } catch (error) {
      if (hasCode(error, 'Expired')) return this.#follow(route);
      throw error;
    }
    await this.#terminators.dismissOthers(route);
    return serving !== undefined || isDiverted(record);
  }
}
