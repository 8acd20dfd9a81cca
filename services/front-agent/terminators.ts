import { terminates } from '../../shared/contract/front.ts';
import { register } from '../../shared/host/processes.ts';
import { type ClusterRecord, slotOf } from '../../shared/host/record.ts';
import { removeSockets } from '../../shared/host/relay/socket-path.ts';
import { hostRunner } from '../../shared/host/runner.ts';
import { TerminatorClient, terminatorName, terminatorsOf } from '../../shared/host/terminator/client.ts';
import { courseOf } from '../../shared/host/terminator/course.ts';
import type { ServiceContext } from '../../shared/service/service.ts';
import { BatonError, hasCode, messageOf } from '../../shared/system/errors.ts';
import { entryPoint } from '../../shared/system/own-package.ts';
import { argumentsOf, isAlive, type ProcessId } from '../../shared/system/procfs.ts';
import { signalProcess } from '../../shared/system/signals.ts';
import { isTethered, untilCut } from '../../shared/system/tethers.ts';
import { becomes, sleep } from '../../shared/system/time.ts';

const checkMs = 100;
const restMs = 60_000;
const startBoundMs = 10_000;
/** After a terminator has failed to start, the next try waits this long. */
const afterFailureMs = 2000;

const answers = (terminator: TerminatorClient): Promise<boolean> =>
  terminator.send('counts', {}).then(
    () => true,
    () => false,
  );

/** Starts, steers and ends the terminators of a host's clusters. */
export class Terminators {
  readonly #context: ServiceContext;
  /** By cluster, the terminator that gets new connections. */
  readonly #current = new Map<string, TerminatorClient>();
  readonly #failedAt = new Map<string, number>();
  readonly #onDeath: (cluster: string) => void;

  /** `onDeath` is told of each cluster whose terminator has died. */
  constructor(context: ServiceContext, onDeath: (cluster: string) => void) {
    this.#context = context;
    this.#onDeath = onDeath;
  }

  /** Watches a terminator for as long as it is the cluster's current one. */
  async #awaitDeath(cluster: string, terminator: TerminatorClient): Promise<void> {
    const { layout, log, signal } = this.#context;
    const { id } = terminator;
    do {
      await (isTethered(id) ? untilCut(restMs) : sleep(checkMs));
      if (signal.aborted || this.#current.get(cluster) !== terminator) return;
    } while (isAlive(id));
    log.error({ cluster }, `its terminator has died: see ${layout.serviceLog(terminatorName(cluster))}.1`);
    this.#current.delete(cluster);
    removeSockets(layout, id.pid);
    this.#onDeath(cluster);
  }

  /**
   * Starts this release's terminator if the cluster needs one, and returns its socket. `via` is the socket
   * that the relay uses now.
   */
  async provide(record: ClusterRecord, via: string | undefined): Promise<string | undefined> {
    const { layout, log } = this.#context;
    const { name } = record;
    if (!terminates(slotOf(record).spec)) {
      this.#current.delete(name);
      return undefined;
    }
    const socketOf = ({ id }: TerminatorClient): string => layout.terminatorSocket(id.pid, 'traffic');
    let current = this.#current.get(name);
    if (!current || !isAlive(current.id)) {
      const serving = terminatorsOf(layout, name).find((each) => socketOf(each) === via);
      const isOurs = serving && argumentsOf(serving.id.pid)[0] === entryPoint('terminator')[1];
      current = isOurs
        ? serving
        : await this.#start(name).catch((error) => {
            if (!serving) throw error;
            log.error({ cluster: name }, `it keeps the terminator of another release: ${messageOf(error)}`);
            return serving;
          });
      this.#current.set(name, current);
      void this.#awaitDeath(name, current);
    }
    return socketOf(current);
  }

  async #start(cluster: string): Promise<TerminatorClient> {
    const { layout, config, signal } = this.#context;
    const name = terminatorName(cluster);
    const failure = new BatonError(
      'FrontUnavailable',
      `the terminator of ${cluster} does not start: see ${layout.serviceLog(name)}`,
    );
    if (performance.now() < (this.#failedAt.get(cluster) ?? Number.NEGATIVE_INFINITY) + afterFailureMs)
      throw failure;

    const [program, ...args] = entryPoint('terminator');
    let started: ProcessId | undefined;
    await hostRunner(layout, config).start(
      { program, args: [...args, cluster], env: { BATON_STATE_DIR: layout.root } },
      layout.serviceLog(name),
      (instance) => {
        register(layout, name, instance);
        started = instance;
      },
      { name: ['terminator', cluster], keeper: 'front-agent', after: [] },
    );
    if (!started) throw failure;
    const terminator = new TerminatorClient(layout, started);
    await becomes(async () => !isAlive(terminator.id) || answers(terminator), startBoundMs, signal);
    if (await answers(terminator)) return terminator;
    signalProcess(terminator.id, 'SIGKILL');
    this.#failedAt.set(cluster, performance.now());
    throw failure;
  }

  /** Points all of a cluster's terminators at the record's active slot. */
  async follow(record: ClusterRecord, notAfter: number): Promise<void> {
    const { layout } = this.#context;
    for (const terminator of terminatorsOf(layout, record.name)) {
      await terminator.send('follow', { ...courseOf(layout, record), notAfter }).catch(async (error) => {
        if (!hasCode(error, 'Unreachable') || this.#isCurrent(record.name, terminator)) throw error;
        // A former terminator that does not answer has just exited, or hangs. If it hangs, it would hold up
        // every switch, so it is killed.
        if (await answers(terminator)) throw new BatonError('Expired', 'a terminator answered late');
        signalProcess(terminator.id, 'SIGKILL');
      });
    }
  }

  #isCurrent(cluster: string, { id }: TerminatorClient): boolean {
    return this.#current.get(cluster)?.id.pid === id.pid;
  }

  /** Tells a cluster's former terminators to leave. Call it only when the relay sends them no more connections. */
  async dismissOthers(cluster: string): Promise<void> {
    for (const terminator of terminatorsOf(this.#context.layout, cluster))
      if (!this.#isCurrent(cluster, terminator)) await terminator.send('leave', {}).catch(() => {});
  }

  stop(cluster: string): void {
    this.#current.delete(cluster);
    for (const { id } of terminatorsOf(this.#context.layout, cluster)) signalProcess(id, 'SIGTERM');
  }
}
