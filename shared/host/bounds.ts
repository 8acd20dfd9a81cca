// An operator who reads that time ran out must learn which setting gives more.
import { BatonError } from '../system/errors.ts';
import type { Bounds } from './config.ts';

export type BoundName = keyof Bounds;

export const withBound = (message: string, bound: BoundName): string =>
  `${message} (limited by bounds.${bound})`;

/** The limits of a command to a host's service, each with the setting that it comes from, if it does. */
export interface Limits {
  timeoutMs: number;
  bound?: BoundName;
  patienceMs: number;
  patienceBound?: BoundName;
}

/** A timer can fire this much before its time. */
const slackMs = 20;

/** Sends a command. If it fails because one of its limits has passed, the error names the setting. */
export async function namingBounds<T>(service: string, limits: Limits, send: () => Promise<T>): Promise<T> {
  const start = performance.now();
  try {
    return await send();
  } catch (error) {
    if (!(error instanceof BatonError) || /\bbounds\.\w/.test(error.message)) throw error;
    const isSilent = error.code === 'Unreachable' && error.message.startsWith(service);
    const [limitMs, bound] = isSilent
      ? [limits.patienceMs, limits.patienceBound]
      : [limits.timeoutMs, limits.bound];
    if (!bound || performance.now() - start < limitMs - slackMs) throw error;
    throw new BatonError(error.code, withBound(error.message, bound), { cause: error });
  }
}
