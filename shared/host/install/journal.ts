import type { Caller } from '../../system/caller.ts';
import { BatonError } from '../../system/errors.ts';
import { writeStored } from '../../system/stored.ts';
import { findInstall, type Install, readRelease } from '../install-record.ts';
import type { Layout } from '../layout.ts';

/** An operation's steps by name, in the order in which they run. Each must be safe to repeat. */
export type Steps = Record<string, () => unknown>;

/** An install's record, and the steps that change the install. */
export class Journal {
  readonly layout: Layout;
  readonly signal: AbortSignal;
  readonly onProgress: Caller['onProgress'];
  #record: Install;

  constructor(layout: Layout, record: Install, { signal, onProgress }: Caller) {
    this.layout = layout;
    this.signal = signal;
    this.onProgress = onProgress;
    this.#record = record;
  }

  static open(layout: Layout, account: string | undefined, caller: Caller): Journal {
    const record = findInstall(layout, account);
    if (record) return new Journal(layout, record, caller);
    const whose = account ? ` for ${account}` : '';
    throw new BatonError(
      'NotInstalled',
      `Baton is not installed${whose} in ${layout.root}: run \`baton host install\``,
    );
  }

  get record(): Install {
    return this.#record;
  }

  /** Whether the last operation was cut short. One that failed has ended. */
  get interrupted(): boolean {
    const phases = Object.values(this.#record.steps);
    return !phases.includes('Failed') && phases.some((phase) => phase !== 'Done');
  }

  /** Whether the installed release is the one that runs: no operation is half done, or failed and not undone. */
  get isComplete(): boolean {
    const { steps, installedVersion, account } = this.#record;
    const linked = readRelease(this.layout, account).current === installedVersion;
    return linked && !this.interrupted && (steps.undo ?? 'Done') === 'Done';
  }

  path(...segments: string[]): string {
    return this.layout.install(this.#record.account, ...segments);
  }

  update(change: Partial<Install>): void {
    const record = { ...this.#record, ...change };
    writeStored(this.layout.installRecord(record.account), record);
    this.#record = record;
  }

  /** Runs an operation's steps, or those that it has left if it was interrupted. */
  async run(operation: string, steps: Steps): Promise<void> {
    const known = this.interrupted && this.#record.operation === operation ? this.#record.steps : {};
    const names = Object.keys(steps);
    this.update({
      operation,
      steps: Object.fromEntries(names.map((name) => [name, known[name] ?? 'Pending'])),
    });
    for (const [name, work] of Object.entries(steps)) if (known[name] !== 'Done') await this.step(name, work);
  }

  async step(name: string, work: () => unknown): Promise<void> {
    const mark = (phase: Install['steps'][string]): void =>
      this.update({ steps: { ...this.#record.steps, [name]: phase } });
    this.signal.throwIfAborted();
    mark('Running');
    this.onProgress(`${this.#record.operation}: ${name}`);
    try {
      await work();
    } catch (error) {
      // Ctrl-C also reaches the step's own commands. That is no failure, and the next run goes on.
      this.signal.throwIfAborted();
      mark('Failed');
      throw error;
    }
    mark('Done');
  }
}
