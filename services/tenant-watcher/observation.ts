import type { KubernetesObject, V1EndpointSlice, V1Node } from '@kubernetes/client-node';
import type { Baseline } from '../../shared/contract/host.ts';
import type { Findings, LeaseHandover, NodeTransition } from '../../shared/contract/report.ts';
import { type Api, withQuery } from '../../shared/kube/api.ts';
import { keyOf, mirror } from '../../shared/kube/mirror.ts';
import { addressesIn, type Lease, paths } from '../../shared/kube/objects.ts';
import { becomes, secondsBetween, timestamp } from '../../shared/system/time.ts';
import { listsOnly } from './replicas.ts';

const mostTransitions = 500;
const lastLookMs = 5000;
const catchUpMs = 2000;

export function readiness(node: V1Node): Baseline['nodes'][string] {
  const ready = node.status?.conditions?.find(({ type }) => type === 'Ready');
  return { status: ready?.status ?? 'Unknown', since: String(ready?.lastTransitionTime ?? '') };
}

/** `isLeftOut` picks the leases that the roll will not move. */
export async function takeBaseline(
  api: Api,
  signal: AbortSignal,
  isLeftOut: (lease: Lease) => boolean = () => false,
): Promise<Baseline> {
  const [leases, nodes] = await Promise.all([
    api.list<Lease>(paths.leases, { signal }),
    api.list<V1Node>(paths.nodes, { signal }),
  ]);
  const held = leases.items
    .filter((lease) => !isLeftOut(lease))
    .flatMap(({ metadata, spec }) =>
      metadata?.name && spec?.holderIdentity && !metadata.name.startsWith('apiserver-')
        ? [[metadata.name, spec.holderIdentity]]
        : [],
    );
  return {
    at: timestamp(),
    holders: Object.fromEntries(held),
    nodes: Object.fromEntries(nodes.items.map((node) => [node.metadata?.name, readiness(node)])),
  };
}

/** Follows leases, nodes and the endpoint from a baseline until it is stopped. */
export class Observation {
  readonly #baseline: Baseline;
  readonly #stop = new AbortController();
  readonly #api: Api;
  readonly #nodes: Map<string, Baseline['nodes'][string]>;
  readonly #transitions: NodeTransition[] = [];
  readonly #moves = new Map<string, { to: string; at: string }>();
  /** The last renewal seen of each old holder: for a holder that Baton does not run, the best guess at when it stopped. */
  readonly #renewals = new Map<string, string>();
  #endpoints: string[] | undefined;
  #notAdvertised = 0;
  /** The paths that are out of sight now, since when, and the time lost before that. */
  readonly #blind = { paths: new Set<string>(), since: 0, untilLast: 0, totalMs: 0 };
  #unlisted = 0;
  #finishing: Promise<void> | undefined;
  readonly #lastLooks: (() => Promise<void>)[] = [];

  /**
   * `advertised` has two addresses in a roll that changes the front's. `resumed` says that nobody has been looking since
   * the baseline, as after a restart. The endpoint may also list any of `fronts`, which are those of the cluster's replicas.
   */
  constructor(api: Api, baseline: Baseline, advertised: string[], resumed: boolean, fronts: string[] = []) {
    this.#api = api;
    this.#baseline = baseline;
    this.#nodes = new Map(Object.entries(baseline.nodes));
    const slice = withQuery(paths.endpointSlices, { fieldSelector: 'metadata.name=kubernetes' });
    if (resumed) this.#lose(slice, Date.parse(baseline.at));
    this.#follow<Lease>(paths.leases, (_, leases) => this.#sawLeases(leases));
    this.#follow<V1Node>(paths.nodes, (_, nodes) => this.#sawNodes(nodes));
    this.#follow<V1EndpointSlice>(slice, (all) => {
      this.#endpoints = addressesIn(all.get('default/kubernetes'));
      if (!advertised.includes(this.#endpoints.join()) && !listsOnly(this.#endpoints, fronts))
        this.#notAdvertised++;
    });
  }

  /** Whether it has had a first sight of everything. */
  get listed(): boolean {
    return this.#unlisted === 0;
  }

  /** With no nodes, there is nothing more to see once every lease has moved. */
  get complete(): boolean {
    return (
      this.listed &&
      this.#nodes.size === 0 &&
      Object.keys(this.#baseline.holders).every((lease) => this.#moves.has(lease))
    );
  }

  findings(holdersStoppedAt: Record<string, string>): Findings {
    const leases = Object.entries(this.#baseline.holders).map(([lease, from]): LeaseHandover => {
      const move = this.#moves.get(lease);
      const stoppedAt = holdersStoppedAt[lease] ?? this.#renewals.get(lease) ?? this.#baseline.at;
      return move
        ? { lease, from, to: move.to, seconds: Math.max(0, secondsBetween(stoppedAt, move.at)) }
        : { lease, from };
    });
    const { paths: unseen, since, totalMs } = this.#blind;
    return {
      leases,
      nodeReadyTransitions: this.#transitions.slice(0, mostTransitions),
      endpoints: this.#endpoints,
      endpointsNotAdvertisedPolls: this.#notAdvertised,
      blindSeconds: (totalMs + (unseen.size > 0 ? Date.now() - since : 0)) / 1000,
    };
  }

  /** Lists everything once more, because until its timeout a broken watch looks the same as a watch without events. */
  finish(): Promise<void> {
    // Two schedulers may ask, a dead one and its successor.
    this.#finishing ??= Promise.all(this.#lastLooks.map((look) => look())).then(() => this.stop());
    return this.#finishing;
  }

  stop(): void {
    this.#stop.abort();
    this.#api.close();
  }

  #follow<T extends KubernetesObject>(path: string, saw: (all: Map<string, T>, changed: T[]) => void): void {
    let first = true;
    let known = new Map<string, T>();
    let aliveAt = Date.now();
    const heard = (): void => {
      aliveAt = Date.now();
    };
    this.#unlisted++;
    this.#lastLooks.push(async () => {
      const listed = await this.#api.list<T>(path, { timeoutMs: lastLookMs }).catch(() => undefined);
      if (!listed) return this.#lose(path, aliveAt);
      const isKnown = (item: T): boolean =>
        Number(known.get(keyOf(item))?.metadata?.resourceVersion) >= Number(item.metadata?.resourceVersion);
      // The watch may only be a moment behind.
      if (await becomes(() => listed.items.every(isKnown), catchUpMs)) return;
      this.#lose(path, aliveAt);
      saw(new Map(listed.items.map((item) => [keyOf(item), item])), listed.items);
    });
    void mirror<T>(this.#api, path, this.#stop.signal, {
      changed: (all, changed) => {
        if (first) this.#unlisted--;
        first = false;
        known = all;
        heard();
        this.#regain(path);
        saw(all, changed);
      },
      heard,
      lost: (_, heardAt) => this.#lose(path, heardAt),
    });
  }

  #lose(path: string, heardAt: number): void {
    const blind = this.#blind;
    if (blind.paths.size === 0) blind.since = Math.max(heardAt, blind.untilLast);
    blind.paths.add(path);
  }

  #regain(path: string): void {
    const blind = this.#blind;
    if (!blind.paths.delete(path) || blind.paths.size > 0) return;
    blind.untilLast = Date.now();
    blind.totalMs += blind.untilLast - blind.since;
  }

  #sawLeases(leases: Lease[]): void {
    for (const { metadata, spec } of leases) {
      const name = metadata?.name ?? '';
      const holder = spec?.holderIdentity;
      if (!holder || !Object.hasOwn(this.#baseline.holders, name) || this.#moves.has(name)) continue;
      if (holder !== this.#baseline.holders[name])
        this.#moves.set(name, { to: holder, at: spec.acquireTime ?? timestamp() });
      else if (spec.renewTime) this.#renewals.set(name, spec.renewTime);
    }
  }

  #sawNodes(nodes: V1Node[]): void {
    for (const node of nodes) {
      const name = node.metadata?.name ?? '';
      const [before, now] = [this.#nodes.get(name), readiness(node)];
      this.#nodes.set(name, now);
      if (before && (before.status !== now.status || before.since !== now.since)) {
        this.#transitions.push({
          node: name,
          from: before.status,
          to: now.status,
          at: now.since || timestamp(),
        });
      }
    }
  }
}
