import * as z from 'zod';
import type { SlotName } from '../../contract/fields.ts';
import type { Verbs } from '../../contract/verbs.ts';
import { binding } from './binding.ts';

const nothing = z.object({});
const { port } = binding.shape;
export const backend = z
  .string()
  .regex(
    /^\d{1,3}(\.\d{1,3}){3}:([1-9]\d{0,3}|[1-5]\d{4}|6[0-4]\d{3}|65[0-4]\d\d|655[0-2]\d|6553[0-5])$/,
    'expected ADDRESS:PORT',
  );
/** A terminator's socket. With one, connections go there, and it sends their requests to the backend. */
const via = z.string().startsWith('/').optional();
const named = z.object({ route: z.string().min(1).max(128) });

/** A route is a listening port and its backend. A cluster's front is the route with its name. */
export const routeConfig = named.extend({
  ...binding.shape,
  /** Where else it listens, while a front changes its address. */
  also: z.array(binding).optional(),
  backend: backend.optional(),
  via,
});
export type RouteConfig = z.infer<typeof routeConfig>;

/** The route by which a slot's server reaches its store. */
export function storeRoute(cluster: string, slot: SlotName): string {
  return `${cluster}/${slot}`;
}

const routeStatus = routeConfig.extend({
  /** Why it is not listening, if it is not. */
  failure: z.string().optional(),
  also: z.array(binding.extend({ failure: z.string().optional() })).optional(),
  /** The sockets that it has bound. They can differ for a while from what it was asked for: see `Listeners`. */
  sockets: z.array(binding).default([]),
  connections: z.record(z.string(), z.number()),
  /** Clients that this relay has closed at once because the route was full. */
  refused: z.number(),
});
export type RouteStatus = z.infer<typeof routeStatus>;

/** Why a route listens nowhere at all, if that is so. */
export function totalFailure({ failure, also = [] }: RouteStatus): string | undefined {
  return also.every((each) => each.failure) ? failure : undefined;
}

/** How long after reading a record front-agent may act on it. A front-agent that was paused for longer may hold an outdated record. */
export const switchLapseMs = 500;

/** In case its caller has died, the relay ends a park this long after its bound, and a dismissal this long after its last repeat. */
export const lapseMs = { park: 1500, dismissal: 8000 };

const leaving = named.extend({ backend, boundMs: z.int().min(0).max(30_000) });

/** One line of JSON, `{ verb, input }`, is answered by one: `{ output }` or `{ failure }`. */
export const relayVerbs = {
  /** Makes a route listen there and nowhere else. `notAfter` is as for `set`. */
  open: {
    input: routeConfig.omit({ backend: true, via: true }).extend({ notAfter: z.number().optional() }),
    output: z.object({ port }),
  },
  close: { input: named, output: nothing },
  /** Persists the backend, then sends new connections to it. Past `notAfter`, in epoch milliseconds, it is refused. */
  set: { input: named.extend({ backend, via, notAfter: z.number().optional() }), output: nothing },
  status: { input: named, output: routeStatus },
  list: { input: nothing, output: z.array(routeStatus) },
  drain: { input: named.extend({ backend }), output: z.object({ closed: z.number() }) },
  /** Waits, pausing nobody, until a former backend's connections are ready to be parked. */
  settle: { input: leaving, output: nothing },
  /** Holds the replies on the `store` route until each busy connection has a request in a handler. */
  park: { input: leaving.extend({ store: z.string() }), output: nothing },
  /** If all connections are still parked, or the bound has passed, holds the traffic that could race with the server's shutdown. */
  seal: { input: named, output: z.object({ sealed: z.boolean() }) },
  /** Lets the store answer what a signalled server asks for its own shutdown. */
  answer: { input: named, output: nothing },
  /** Instead of a park: keeps new requests from a former backend that cannot stop gracefully. It must be repeated. */
  dismiss: {
    input: named.extend({ backend, holdHttp2: z.boolean() }),
    output: z.object({ unanswered: z.number() }),
  },
  /**
   * Starts another relay with this command line, and hands it every socket. `kept` counts the connections that
   * it has not passed on yet.
   */
  succeed: {
    input: z.object({ command: z.array(z.string()).min(1), boundMs: leaving.shape.boundMs }),
    output: z.object({ kept: z.number() }),
  },
  release: { input: named, output: z.object({ heldMs: z.number(), unparked: z.number() }) },
} satisfies Verbs;

export type RelayVerbs = typeof relayVerbs;
