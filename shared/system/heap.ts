// V8 reads these flags as it goes, so they hold however the process was started.

/** Every command has this file, so it does not import a module that only services need. */
const setFlag = (flag: string): void => process.getBuiltinModule('node:v8').setFlagsFromString(flag);

/** By default, a burst of work leaves 30 MB of room for young objects behind. */
export function keepYoungHeapSmall(): void {
  setFlag('--semi-space-growth-factor=1');
}

/** For a process that mostly waits. V8 then gives memory back sooner, and the optimising compiler is turned off. */
export function preferMemoryToSpeed(): void {
  keepYoungHeapSmall();
  setFlag('--optimize-for-size');
  setFlag('--no-opt');
}

/** Turns the optimising compiler on again, for good, before work that would take many times as long without it. */
export function prepareToCompute(): void {
  setFlag('--opt');
}

/** Few of a proxy's young objects survive, so waking other threads to help collect them costs more than it saves. */
export function collectYoungHeapAlone(): void {
  setFlag('--no-parallel-scavenge');
}
