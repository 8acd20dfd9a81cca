import type { RouteConfig } from '../../../../shared/host/relay/protocol.ts';
import type { Knowledge } from '../connection.ts';

/**
 * What a relay sends its successor over Node's IPC channel, each with a socket but `serve`. The two
 * are of different releases, in either order, so these may be added to and never changed.
 */
export type Bequest =
  | { kind: 'listener'; config: RouteConfig }
  | { kind: 'serve' }
  /** A connection's two ends, in this order. */
  | { kind: 'client' }
  | { kind: 'server'; route: string; knowledge: Knowledge };

/** The successor says `ready` when it can take sockets, and `serving` when it takes commands. */
export type Progress = 'ready' | 'serving';
