// Node has no event for the exit of a process that is not its child, so Baton has to look.
import type { ProcessId } from './procfs.ts';
import { isAlive, mayBeAlive } from './procfs.ts';

export const exitLookMs = 250;
/** Only every eighth look is thorough. The others cost a tenth as much, but take a zombie for alive. */
export const isThorough = (look: number): boolean => look % 8 === 0;

export const allLive = (ids: ProcessId[], look: number): boolean =>
  ids.every(isThorough(look) ? isAlive : mayBeAlive);
