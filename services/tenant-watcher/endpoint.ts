import { replicasIn } from '../../shared/contract/lineup.ts';
import { slotApi, slotEndpoint } from '../../shared/host/access.ts';
import { oldServerKeepsEndpoint } from '../../shared/host/adoption.ts';
import type { Layout } from '../../shared/host/layout.ts';
import {
  advertisedOf,
  awaitsItsPort,
  type ClusterRecord,
  hasKubernetesApi,
  isDiverted,
  isReplicated,
  recordFinder,
  serverOf,
} from '../../shared/host/record.ts';
import type { Api } from '../../shared/kube/api.ts';
import { readEndpoints } from '../../shared/kube/objects.ts';
import { Serial } from '../../shared/system/serial.ts';
import { nextBeat } from '../../shared/system/time.ts';
import { readObjects, writeObjects } from './endpoint-objects.ts';
import { SharedEndpoint, type View } from './shared-endpoint.ts';

const roundMs = 1000;

function viewOf(layout: Layout, record: ClusterRecord): View {
  return {
    serving: replicasIn(record.replica?.lineup, 'serving'),
    server: serverOf(record)?.ready ? slotEndpoint(layout, record) : undefined,
    isDiverted: isDiverted(record),
    isAnothers: (listed) => oldServerKeepsEndpoint(layout, record, listed),
  };
}

/** Keeps each cluster's `kubernetes` Endpoints and EndpointSlice on its front, or on the ready fronts of its replicas. */
export class EndpointKeeper {
  readonly #layout: Layout;
  readonly #findRecord: ReturnType<typeof recordFinder>;
  readonly #resyncMs: number;
  readonly #complain: (cluster: string, error: unknown) => void;
  readonly #serial = new Serial();
  /** For each cluster: the server last asked and the address that it should have had, when to ask again, and whether the endpoint was wrong. */
  readonly #looks = new Map<string, { asked: string; nextAt: number; wrong: boolean }>();

  /** Kept until the record changes, so that no connection stays with a server that retires. */
  readonly #clients = new Map<string, { record: ClusterRecord; api: Api }>();
  readonly #unconfirmed = new Set<string>();
  /** For each cluster with other replicas: this replica's part, what it last knew, and the timer of its next round. */
  readonly #shared = new Map<string, { endpoint: SharedEndpoint; known?: string; timer?: NodeJS.Timeout }>();

  constructor(layout: Layout, resyncMs: number, complain: (cluster: string, error: unknown) => void) {
    this.#complain = complain;
    this.#layout = layout;
    this.#findRecord = recordFinder(layout);
    this.#resyncMs = resyncMs;
  }

  /** Whether the cluster's endpoint was checked within the resync period, and that check was conclusive. */
  hasLooked(cluster: string): boolean {
    if (this.#shared.get(cluster)?.timer) return true;
    const last = this.#looks.get(cluster);
    return last !== undefined && !this.#unconfirmed.has(cluster) && performance.now() < last.nextAt;
  }

  /** Looks once at each new server or address, and then once in each resync period. */
  keep(cluster: string): Promise<void> {
    return this.#serial.run(cluster, async () => {
      const record = this.#findRecord(cluster);
      if (this.#clients.get(cluster)?.record !== record) this.#disconnect(cluster);
      if (record?.replica && isReplicated(record) && ['creating', 'running'].includes(record.state))
        return this.#share(record, record.replica.host);
      this.#stopSharing(cluster);
      const server = record && record.state !== 'deleting' ? serverOf(record) : undefined;
      if (
        !record ||
        !server?.ready ||
        !hasKubernetesApi(record) ||
        awaitsItsPort(record) ||
        isDiverted(record)
      ) {
        this.#looks.delete(cluster);
        return;
      }
      const asked = `${server.instance.pid} ${advertisedOf(record)}`;
      // An adopted server empties the endpoint as it stops.
      const last = record.state === 'creating' ? undefined : this.#looks.get(cluster);
      if (last?.asked === asked && performance.now() < last.nextAt) return;

      this.#unconfirmed.add(cluster);
      const wrong = await this.#inside(record, async (api) => {
        const listed = await readEndpoints(api);
        if (listed.join() === advertisedOf(record)) return false;
        if (await oldServerKeepsEndpoint(this.#layout, record, listed)) return undefined;
        // Another writer's change stays for one period, so that a roll meanwhile is refused for it.
        if (last?.asked === asked && !last.wrong) return true;
        await writeObjects(api, await readObjects(api), [record.front.advertiseAddress], record.front.port);
        return false;
      });
      // The last old server may stop at any moment, so the next look comes soon.
      if (wrong === undefined) return void this.#looks.delete(cluster);
      if (record.state !== 'creating') this.#unconfirmed.delete(cluster);
      const nextAt = wrong ? performance.now() + this.#resyncMs : nextBeat(performance.now(), this.#resyncMs);
      this.#looks.set(cluster, { asked, nextAt, wrong });
    });
  }

  async #inside<T>(record: ClusterRecord, use: (api: Api) => Promise<T>): Promise<T> {
    const api = this.#clients.get(record.name)?.api ?? slotApi(this.#layout, record);
    this.#clients.set(record.name, { record, api });
    return use(api).catch((error) => {
      this.#disconnect(record.name);
      throw error;
    });
  }

  #disconnect(cluster: string): void {
    this.#clients.get(cluster)?.api.close();
    this.#clients.delete(cluster);
  }

  /** One round, after which the next comes unasked. A change of the record brings it forward only if it matters. */
  async #share(record: ClusterRecord, host: string): Promise<void> {
    const { name } = record;
    const shared = this.#shared.get(name) ?? { endpoint: new SharedEndpoint(host) };
    const known = JSON.stringify([record.replica?.lineup, isDiverted(record), serverOf(record)]);
    if (shared.timer && shared.known === known) return;
    this.#shared.set(name, shared);
    this.#looks.delete(name);
    clearTimeout(shared.timer);
    shared.known = known;
    shared.timer = setTimeout(() => {
      shared.timer = undefined;
      this.keep(name).catch((error) => this.#complain(name, error));
    }, roundMs).unref();
    await shared.endpoint.round(viewOf(this.#layout, record));
  }

  #stopSharing(cluster: string): void {
    const shared = this.#shared.get(cluster);
    clearTimeout(shared?.timer);
    shared?.endpoint.close();
    this.#shared.delete(cluster);
  }
}
