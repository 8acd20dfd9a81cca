import { setFlagsFromString } from 'node:v8';

// V8 reads these flags as it goes, so they hold however the process was started.

/** By default, a burst of work leaves 30 MB of room for young objects behind. */
export function keepYoungHeapSmall(): void {
  setFlagsFromString('--semi-space-growth-factor=1');
}

/**
 * For a process that mostly waits. V8 then gives memory back sooner. The optimising compiler is turned off
 * unless `computes` is set.
 */
export function preferMemoryToSpeed({ computes }: { computes: boolean }): void {
  keepYoungHeapSmall();
  setFlagsFromString('--optimize-for-size');
  if (!computes) setFlagsFromString('--no-opt');
}

/** Few of a proxy's young objects survive, so waking other threads to help collect them costs more than it saves. */
export function collectYoungHeapAlone(): void {
  setFlagsFromString('--no-parallel-scavenge');
}
