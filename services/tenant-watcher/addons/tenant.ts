import { stackOf } from '../../../shared/contract/cluster.ts';
import { firstItems } from '../../../shared/contract/words.ts';
import { slotApi } from '../../../shared/host/access.ts';
import { noteAddonProblems } from '../../../shared/host/addon-problems.ts';
import type { ClusterRecord } from '../../../shared/host/record.ts';
import { isReplicated, servingPeers, slotOf } from '../../../shared/host/record.ts';
import { using } from '../../../shared/kube/api.ts';
import type { ServiceContext } from '../../../shared/service/service.ts';
import { messageOf } from '../../../shared/system/errors.ts';
import { redact } from '../../../shared/system/redact.ts';
import { nextBeat, sleep } from '../../../shared/system/time.ts';
import { tendNodeCertificates } from '../nodes/certificates.ts';
import type { Post } from './board.ts';
import { exchangePosts } from './board.ts';
import type { Manifest } from './manifest-files.ts';
import { ManifestFiles } from './manifest-files.ts';
import { applyManifests } from './manifests.ts';
import type { Round } from './objects.ts';
import { keepObjects } from './objects.ts';
import { tunnelNetwork, wishDigest } from './wish.ts';

const lookMs = 1000;
const mostProblems = 20;

/** Keeps one cluster's add-ons and manifests, and answers its nodes' requests, through one server and for as long as that serves. */
export class Tenant {
  #record: ClusterRecord;
  /** Aborts when the record or a manifest may have changed. */
  #change: AbortController | undefined;
  readonly #context: ServiceContext;
  readonly #stop = new AbortController();
  readonly #files: ManifestFiles;
  #problems = { objects: [] as string[], certificates: [] as string[] };

  constructor(context: ServiceContext, record: ClusterRecord) {
    this.#context = context;
    this.#record = record;
    this.#files = new ManifestFiles(context.layout.cluster(record.name, 'manifests'));
  }

  /** Resolves after `stop`. */
  run(): Promise<unknown> {
    const { layout, host } = this.#context;
    const signal = AbortSignal.any([this.#stop.signal, this.#context.signal]);
    return using(slotApi(layout, this.#record), (api) => {
      const round = (): Round => ({ layout, host, api, signal, record: this.#record });
      const signs = stackOf(slotOf(this.#record).spec).includes('controllerManager');
      return Promise.all([
        this.#keepObjects(round, signal),
        signs && tendNodeCertificates(round, (certificates) => this.#report({ certificates }, signal)),
      ]);
    }).catch((error) => signal.aborted || Promise.reject(error));
  }

  /** Takes the latest record. A change of what it asks for starts a round. */
  follow(record: ClusterRecord): void {
    if (record !== this.#record) this.#change?.abort();
    this.#record = record;
  }

  stop(): void {
    this.#stop.abort();
  }

  async #keepObjects(next: () => Round, signal: AbortSignal): Promise<void> {
    const { addonResync } = this.#context.config.bounds;
    let last = { basis: '', dueAt: 0, failures: 0 };
    let wished: { record?: ClusterRecord; digest: string } = { digest: '' };
    signal.addEventListener('abort', () => this.#change?.abort());
    const rest = async (): Promise<void> => {
      await sleep(lookMs, signal);
      await sleep(Math.max(0, last.dueAt - performance.now()), this.#change?.signal).catch(() => {});
    };
    for (; ; await rest()) {
      signal.throwIfAborted();
      if (!this.#change || this.#change.signal.aborted) this.#change = this.#files.nextChange();
      const round = next();
      const { layout, record } = round;
      if (wished.record !== record) wished = { record, digest: wishDigest(layout, record) };
      const manifests = this.#files.list();
      const stamps = manifests.map(({ file, digest, changedAt }) => [file, { digest, changedAt }]);
      const post: Post = { wish: wished.digest, manifests: Object.fromEntries(stamps) };
      const basis = JSON.stringify([post, tunnelNetwork(record), record.front, record.replica?.lineup]);
      if (basis === last.basis && performance.now() < last.dueAt) continue;
      // With other replicas, a round may have left its work until they agree.
      const isRepeat = basis === last.basis && last.failures === 0 && !isReplicated(record);
      const objects = await keepAll(round, post, manifests, isRepeat).catch((error) => [
        `the add-ons could not be kept: ${messageOf(error)}`,
      ]);
      const failures = objects.length === 0 ? 0 : basis === last.basis ? last.failures + 1 : 1;
      const now = performance.now();
      const dueAt =
        failures > 0 ? now + Math.min(lookMs * 2 ** (failures - 1), addonResync) : nextBeat(now, addonResync);
      last = { basis, dueAt, failures };
      this.#report({ objects }, signal);
    }
  }

  /** host-authority reads the file for the cluster's status. */
  #report(found: { objects?: string[]; certificates?: string[] }, signal: AbortSignal): void {
    if (signal.aborted) return;
    this.#problems = { ...this.#problems, ...found };
    const all = Object.values(this.#problems).flat().map(redact);
    try {
      noteAddonProblems(this.#context.layout, this.#record.name, firstItems(all, mostProblems));
    } catch (error) {
      this.#context.log.warn(
        { cluster: this.#record.name },
        `the add-ons' state was not saved: ${messageOf(error)}`,
      );
    }
  }
}

async function keepAll(round: Round, own: Post, manifests: Manifest[], isRepeat: boolean): Promise<string[]> {
  const posts = await exchangePosts(round, own);
  const differing = servingPeers(round.record).flatMap(({ host }) =>
    posts.get(host)?.wish === own.wish ? [] : host,
  );
  const waiting = differing.length > 0 && slotOf(round.record).spec.network;
  return [
    ...(waiting
      ? [`the add-ons stay as they are until ${differing.join(' and ')} run the same version and settings`]
      : []),
    ...(await keepObjects(round, differing.length === 0, isRepeat)),
    ...(await applyManifests(round, manifests, posts)),
  ];
}
