// Put in place of the globals of the same names.
import { current, effect, epoch, here, later, pid, processWith, world } from '../world/kernel.ts';

class Timer {
  constructor(run, ms, repeats) {
    const owner = current;
    const start = () => {
      this.event = later(Math.max(1, Math.ceil(ms)), owner, () => {
        if (repeats) start();
        run();
      });
    };
    this.refresh = () => {
      clearTimeout(this);
      start();
    };
    start();
  }

  unref() {
    return this;
  }
}

export const setTimeout = (run, ms) => new Timer(run, ms, false);
export const setInterval = (run, ms) => new Timer(run, ms, true);
export function clearTimeout(timer) {
  if (timer) timer.event.run = undefined;
}
export const clearInterval = clearTimeout;
export const performance = { now: () => world.now };

/** Node's own costs a third of a run. */
export class AbortSignal {
  aborted = false;
  reason;
  listeners = new Set();

  static timeout(ms) {
    const timer = new AbortController();
    later(ms, current, () => timer.abort());
    return timer.signal;
  }

  static any(signals) {
    const either = new AbortController();
    for (const each of signals) {
      if (each.aborted) either.abort(each.reason);
      else each.addEventListener('abort', () => either.abort(each.reason));
    }
    return either.signal;
  }

  addEventListener(_, listener) {
    this.listeners.add(listener);
  }

  removeEventListener(_, listener) {
    this.listeners.delete(listener);
  }

  throwIfAborted() {
    if (this.aborted) throw this.reason;
  }
}

const abortError = new Error('This operation was aborted');

export class AbortController {
  signal = new AbortSignal();

  abort(reason = abortError) {
    if (this.signal.aborted) return;
    Object.assign(this.signal, { aborted: true, reason });
    for (const listener of this.signal.listeners) listener();
  }
}

/** Enough for a record, and several times as fast. */
export function structuredClone(value) {
  if (typeof value !== 'object' || value === null) return value;
  if (Array.isArray(value)) return value.map(structuredClone);
  const copy = { ...value };
  for (const key in copy) if (typeof copy[key] === 'object') copy[key] = structuredClone(copy[key]);
  return copy;
}

const now = () => epoch + world.now + current.clockOffsetMs;
const env = { NATS_URL: 'nats://nats' };

function kill(id, signal) {
  effect(`sends ${signal} to ${processWith(id).name}.${id}`);
  here().signal(processWith(id), signal);
}

export { env as 'process.env', kill as 'process.kill', now as 'Date.now', pid as 'process.pid' };
