import { frontAt, type Replica } from '../../shared/contract/lineup.ts';
import { batonPaths } from '../../shared/host/terminator/protocol.ts';
import { Api, type Endpoint } from '../../shared/kube/api.ts';
import { addressesIn } from '../../shared/kube/objects.ts';
import { Election } from './election.ts';
import { listsJust, readObjects, writeObjects } from './endpoint-objects.ts';

const probeMs = 1500;
const missesToDrop = 2;

/** What a replica knows at the start of a round. */
export interface View {
  /** The replicas that the lineup gives as serving. */
  serving: Replica[];
  /** This replica's server, with the admin's certificate, if the server is ready. */
  server: Endpoint | undefined;
  isDiverted: boolean;
  /** Whether an endpoint with these entries is still an adopted control plane's to write. */
  isAnothers?(listed: string[]): Promise<boolean>;
}

/** One replica's part in keeping the `kubernetes` endpoint on the ready fronts. */
export class SharedEndpoint {
  readonly #host: string;
  readonly #election: Election;
  /** By front, the health checks that it has failed in a row. */
  #misses = new Map<string, number>();
  /** The clients of the last round, by their settings. */
  readonly #clients = new Map<string, Api>();
  readonly #used = new Set<string>();

  constructor(host: string, clock?: () => number) {
    this.#host = host;
    this.#election = new Election(host, clock);
  }

  async round({ serving, server, isDiverted, isAnothers }: View): Promise<void> {
    this.#used.clear();
    try {
      if (!server) return;
      const api = this.#client(server);
      const own = isDiverted ? undefined : serving.find(({ host }) => host === this.#host);
      // Every replica checks the fronts, so that a new holder knows at once which are dead.
      await this.#check(own ? serving : [], server.ca);
      if (own && this.#missesOf(own) < missesToDrop) await this.#write(api, serving, own.port, isAnothers);
      else await this.#election.resign(api);
    } finally {
      this.#closeUnused();
    }
  }

  close(): void {
    this.#used.clear();
    this.#closeUnused();
  }

  async #write(api: Api, serving: Replica[], port: number, isAnothers: View['isAnothers']): Promise<void> {
    if (!(await this.#election.isOpen(api))) return;
    // The objects are read before the lease is renewed. If this replica then stalls, it cannot overwrite its successor.
    const present = await readObjects(api, { timeoutMs: probeMs });
    if (!(await this.#election.claim(api))) return;
    const listed = addressesIn(present.slice);
    const addresses = serving
      .filter((each) => this.#missesOf(each) < (listed.includes(frontAt(each)) ? missesToDrop : 1))
      .map(({ address }) => address)
      .sort();
    if (addresses.length > 0 && !listsJust(present, addresses, port) && !(await isAnothers?.(listed)))
      await writeObjects(api, present, addresses, port);
  }

  #missesOf(replica: Replica): number {
    return this.#misses.get(frontAt(replica)) ?? 0;
  }

  async #check(replicas: Replica[], ca: string | undefined): Promise<void> {
    const check = async (replica: Replica): Promise<[string, number]> => {
      const api = this.#client({ host: replica.address, port: replica.port, ca, servername: 'kubernetes' });
      const answer = await api
        .fetch(batonPaths.health, { signal: AbortSignal.timeout(probeMs) })
        .catch(() => undefined);
      return [frontAt(replica), answer?.status === 200 ? 0 : this.#missesOf(replica) + 1];
    };
    this.#misses = new Map(await Promise.all(replicas.map(check)));
  }

  #client(endpoint: Endpoint): Api {
    const key = JSON.stringify(endpoint);
    const api = this.#clients.get(key) ?? new Api(endpoint);
    this.#clients.set(key, api);
    this.#used.add(key);
    return api;
  }

  #closeUnused(): void {
    for (const [key, api] of this.#clients) {
      if (this.#used.has(key)) continue;
      api.close();
      this.#clients.delete(key);
    }
  }
}
