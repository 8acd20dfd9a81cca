import type { Phase } from '../../../shared/contract/event.ts';
import type { HostService, HostVerbs, Permit } from '../../../shared/contract/host.ts';
import type { InputOf, OutputOf, Verb } from '../../../shared/contract/verbs.ts';
import type { BoundName, Limits } from '../../../shared/host/bounds.ts';
import type { Bounds } from '../../../shared/host/config.ts';
import type { Failure } from '../../../shared/system/errors.ts';
import type { Roll, RollAt, StepName } from './state.ts';

/** All that the machine knows of the outside. */
export interface World {
  now: number;
  bounds: Bounds;
}

export interface Timing {
  timeoutMs: number;
  /** The setting behind the timeout, for the error. */
  bound?: BoundName;
  /** How long the service may be silent, if not the usual bound. */
  patienceMs?: number;
  patienceBound?: BoundName;
  /** How long to pause first, if not the usual. */
  delayMs?: number;
}

/** One command to a host, and what follows from its result. */
export interface Step<Name extends StepName, Input = unknown, Output = unknown> {
  phase: Phase;
  service: HostService;
  verb: string;
  ask(roll: RollAt<Name>, permit: Permit, world: World): Timing & { input: Input };
  done(roll: RollAt<Name>, output: Output, world: World): Roll;
  /** Without this, a failure aborts the roll. */
  failed?(roll: RollAt<Name>, failure: Failure, world: World): Roll;
}

type VerbOf<Service extends HostService, Name extends keyof HostVerbs[Service]> = HostVerbs[Service][Name] &
  Verb;

/** Defines a step, with its input and output typed by the verb that it sends. */
export function step<
  Name extends StepName,
  Service extends HostService,
  VerbName extends keyof HostVerbs[Service] & string,
>(
  _name: Name,
  phase: Phase,
  [service, verb]: [Service, VerbName],
  behaviour: Pick<
    Step<NoInfer<Name>, InputOf<VerbOf<Service, VerbName>>, OutputOf<VerbOf<Service, VerbName>>>,
    'ask' | 'done' | 'failed'
  >,
): Step<Name> {
  return { phase, service, verb, ...behaviour } as Step<Name>;
}

export interface Command extends Limits {
  /** Without one, it is for the roll's host. */
  host?: string;
  service: HostService;
  verb: string;
  input: unknown;
  /** How long to pause before sending it. */
  delayMs: number;
}

export type Result = { ok: true; output: unknown } | { ok: false; failure: Failure };
