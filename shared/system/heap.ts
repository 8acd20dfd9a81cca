import { setFlagsFromString } from 'node:v8';

// V8 reads these flags as it goes, so they hold however the process was started.

/** By default, a burst of work leaves 30 MB of room for young objects behind. */
export function keepYoungHeapSmall(): void {
  setFlagsFromString('--semi-space-growth-factor=1');
}

/** For a process that mostly waits. V8 then gives memory back sooner, and the optimising compiler is turned off. */
export function preferMemoryToSpeed(): void {
  keepYoungHeapSmall();
  setFlagsFromString('--optimize-for-size');
  setFlagsFromString('--no-opt');
}

/** Turns the optimising compiler on again, for good, before work that would take many times as long without it. */
export function prepareToCompute(): void {
  setFlagsFromString('--opt');
}

/** Few of a proxy's young objects survive, so waking other threads to help collect them costs more than it saves. */
export function collectYoungHeapAlone(): void {
  setFlagsFromString('--no-parallel-scavenge');
}
