import { strayGraceMs } from '../../../shared/host/relay/binding.ts';

/** What one client can take. docs/design/front.md lists them. */
export const defaultLimits = {
  /** From a connection's start to the end of its first request's headers, and between requests. Both are the apiserver's. */
  firstRequestMs: 32_000,
  idleMs: 90_000,
  strayMs: strayGraceMs,
  /** How long a client may leave an answer unread. */
  stallMs: 60_000,
  headerBytes: 128 * 1024,
  requestsPerConnection: 250,
  requests: 20_000,
  /** How many of the open requests may come from clients that have shown neither a certificate nor a token. */
  anonymousRequests: 1000,
  /** How long a request waits for a server, and how much memory the waiting ones may take. */
  holdMs: 30_000,
  heldBytes: { known: 56 * 2 ** 20, anonymous: 8 * 2 ** 20 },
};

/** How much of a request's body a client can send before the front reads any. */
export const bodyWindowBytes = 256 * 1024;

export type Limits = typeof defaultLimits;
