import type { ProcessId } from '../system/procfs.ts';

/** Everything needed to run one member. */
export interface Unit {
  program: string;
  args: string[];
  /** Never stored or shown, so it may hold secrets. */
  env?: Record<string, string>;
  /** A command that prepares the process, for instance by dropping root, and then execs the program. */
  launcher?: string[];
  stopSignal?: 'SIGTERM' | 'SIGINT';
}

export type Instance = ProcessId;

/** Runs members so that they outlive Baton's services. */
export interface Runner {
  /** The program runs only after `remember` has returned, so that no crash leaves one unrecorded. */
  start(unit: Unit, logPath: string, remember: (instance: Instance) => void): Promise<void>;
  isRunning(instance: Instance): boolean;
  signal(instance: Instance, signal: NodeJS.Signals): void;
  /** Waits until the member is gone, killing it after `graceMs`. */
  awaitExit(instance: Instance, graceMs: number): Promise<{ killed: boolean }>;
}
