import { isDeepStrictEqual } from 'node:util';
import { type Api, isStatus } from '../../../shared/kube/api.ts';
import { mirror } from '../../../shared/kube/mirror.ts';
import { messageOf } from '../../../shared/system/errors.ts';
import type { Authority } from '../authority.ts';
import { apiVersion, hostKcp, type Kind, kcpInstallation, type Watched } from './kinds.ts';
import { type Again, Worker } from './worker.ts';

/** kcp shows the objects of all workspaces here, and takes writes in their own. */
const everyWorkspace = /\/clusters\/(\*|%2A)$/i;

const workspaceOf = ({ metadata }: Watched): string => metadata?.annotations?.['kcp.io/cluster'] ?? '';
const keyOf = (object: Watched): string => `${workspaceOf(object)}/${object.metadata?.name}`;

/** Keeps the status of one kind's objects true, under one prefix of the API. */
export class Keeper {
  readonly #authority: Authority;
  readonly #api: Api;
  readonly #prefix: string;
  readonly #kind: Kind;
  readonly #workers = new Map<string, Worker>();
  readonly #founder = this.#worker('create host-kcp', () => this.#found());
  /** Absent until they have been listed. */
  #objects: Map<string, Watched> | undefined;

  constructor(authority: Authority, api: Api, prefix: string, kind: Kind) {
    this.#authority = authority;
    this.#api = api;
    this.#prefix = prefix;
    this.#kind = kind;
  }

  /** Follows the objects until the service stops. */
  async run(): Promise<void> {
    const { log, signal } = this.#authority.context;
    let complaint: string | undefined;
    const changed = (all: Map<string, Watched>, objects: Watched[]): void => {
      complaint = undefined;
      this.#objects = all;
      for (const [key, worker] of this.#workers)
        if (!all.has(key) && this.#workers.delete(key)) worker.stop();
      for (const key of objects.map(keyOf)) if (all.has(key)) this.#poke(key);
      this.#founder.poke();
    };
    const lost = (error: unknown): void => {
      const why = isStatus(error, 404) ? 'apply deploy/crds.yaml' : messageOf(error);
      if (why !== complaint) log.warn(`cannot watch ${this.#collection()}: ${why}`);
      complaint = why;
    };
    await mirror<Watched>(this.#api, this.#collection(), signal, { changed, lost }, { key: keyOf });
    for (const worker of [this.#founder, ...this.#workers.values()]) worker.stop();
  }

  pokeAll(): void {
    for (const worker of this.#workers.values()) worker.poke();
  }

  #collection(object?: Watched): string {
    const prefix = object
      ? this.#prefix.replace(everyWorkspace, () => `/clusters/${encodeURIComponent(workspaceOf(object))}`)
      : this.#prefix;
    return `${prefix}/apis/${apiVersion}/${this.#kind.plural}`;
  }

  #worker(what: string, work: () => Promise<Again>): Worker {
    return new Worker(() =>
      work().catch((error) => {
        // After a conflict, the watch brings the newer object.
        if (!isStatus(error, 409)) this.#authority.context.log.warn(`could not ${what}: ${messageOf(error)}`);
        return 'retry';
      }),
    );
  }

  #poke(key: string): void {
    const worker =
      this.#workers.get(key) ??
      this.#worker(`update ${key} in ${this.#kind.plural}`, () => this.#reconcile(key));
    this.#workers.set(key, worker);
    worker.poke();
  }

  async #reconcile(key: string): Promise<Again> {
    const { host, signal } = this.#authority.context;
    const object = this.#objects?.get(key);
    if (!object || (object.spec?.host ?? host) !== host) return undefined;
    const { status: found, again } = await this.#kind.statusOf(this.#authority, object);
    const status = JSON.parse(JSON.stringify({ ...found, observedGeneration: object.metadata?.generation }));
    if (!isDeepStrictEqual(status, object.status))
      await this.#api.json(`${this.#collection(object)}/${object.metadata?.name}/status`, {
        method: 'PUT',
        body: { ...object, status },
        signal,
      });
    return again;
  }

  async #found(): Promise<Again> {
    const exists = [...(this.#objects?.values() ?? [])].some(({ metadata }) => metadata?.name === 'host-kcp');
    if (exists || this.#kind !== kcpInstallation || everyWorkspace.test(this.#prefix)) return undefined;
    await this.#api.json(this.#collection(), { method: 'POST', body: await hostKcp(this.#authority) });
    return undefined;
  }
}
