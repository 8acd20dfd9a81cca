import * as z from 'zod';
import { processId } from '../procfs.ts';
import type { Limits } from './limits.ts';

/** Everything needed to run one member. */
export interface Unit {
  program: string;
  args: string[];
  /** Never stored or shown, so it may hold secrets. */
  env?: Record<string, string>;
  /** A command that prepares the process, for instance by dropping root, and then execs the program. */
  launcher?: string[];
  stopSignal?: 'SIGTERM' | 'SIGINT';
  /** Only a runner with a `limiter` heeds them. */
  limits?: Limits;
}

/** A process. Under systemd, also its unit and the id of this run of it. */
export const instance = processId.extend({
  unit: z.string().optional(),
  invocationId: z.string().optional(),
});
export type Instance = z.infer<typeof instance>;

/** Where a process stands among the host's others. */
export interface Standing {
  /** The parts of its name. */
  name: string[];
  /** The service that restarts this process. At a shutdown, the service is stopped first. */
  keeper: 'slot-placer' | 'front-agent';
  /** The processes that this process may depend on. At a shutdown, they are stopped after it. */
  after: Instance[];
}

/** What a runner with cgroups can do besides. */
export interface Limiter {
  /** Why a kind of limit would have no effect on this host, with the remedy. */
  obstacle(kind: 'memory' | 'cpu'): string | undefined;
  /** Gives a running member these limits, and no others. */
  change(instance: Instance, limits: Limits | undefined): Promise<void>;
  /** For a member that has died: waits until its log says so, if it was killed for its memory. */
  awaitNotice(instance: Instance): Promise<void>;
}

/** Runs members so that they outlive Baton's services. */
export interface Runner {
  /** The program runs only after `remember` has returned, so that no crash leaves one unrecorded. */
  start(
    unit: Unit,
    logPath: string,
    remember: (instance: Instance) => void,
    standing: Standing,
  ): Promise<void>;
  isRunning(instance: Instance): boolean;
  signal(instance: Instance, signal: NodeJS.Signals): void;
  /** Waits until the member is gone, killing it after `graceMs`. */
  awaitExit(instance: Instance, graceMs: number): Promise<{ killed: boolean }>;
  limiter?: Limiter;
}
