import * as z from 'zod';
import { requestCounts } from '../../contract/counts.ts';
import { slot } from '../../contract/fields.ts';
import { lineup } from '../../contract/lineup.ts';
import type { Verbs } from '../../contract/verbs.ts';
import { processId } from '../../system/procfs.ts';
import { binding } from '../relay/binding.ts';
import { backend } from '../relay/protocol.ts';

const nothing = z.object({});

/** The headers in which a server lets an authenticating proxy name a user, in lower case, and the proxies that may. */
const requestHeaders = z.object({
  user: z.array(z.string()),
  uid: z.array(z.string()),
  group: z.array(z.string()),
  extraPrefixes: z.array(z.string()),
  /** An empty list allows any proxy. */
  allowedNames: z.array(z.string()),
  /** False if the UID header is Baton's addition, which another proxy would not know to remove from its clients' requests. */
  othersGiveUids: z.boolean(),
});
export type RequestHeaders = z.infer<typeof requestHeaders>;

const standardHeaders: RequestHeaders = {
  user: ['x-remote-user'],
  uid: [],
  group: ['x-remote-group'],
  extraPrefixes: ['x-remote-extra-'],
  allowedNames: [],
  othersGiveUids: false,
};

/** A slot's server, and what the front must know to give clients what a direct connection would. */
const server = z.object({
  slot,
  backend,
  /** While this process lives, the port is known to be that of a server which has finished starting. */
  process: processId.optional(),
  requestHeaders: requestHeaders.default(standardHeaders),
  /** Whether it takes a user's UID from a client's certificate. */
  readsUids: z.boolean().default(true),
  compressesWatches: z.boolean().default(false),
});
export type Server = z.infer<typeof server>;

/** Paths of files. `serving` and `proxy` each hold a certificate with its key. */
const keyFiles = z.object({
  serving: z.string(),
  proxy: z.string(),
  serverCa: z.string(),
  clientCa: z.string(),
  requestHeaderCa: z.string().optional(),
  /** From `--tls-sni-cert-key`. With no `names`, a certificate serves its own. */
  named: z
    .array(z.object({ certificate: z.string(), key: z.string(), names: z.array(z.string()) }))
    .default([]),
});
export type KeyFiles = z.infer<typeof keyFiles>;

/** The server's `--tls-*` flags, in Go's words. */
const tlsSettings = z.object({
  minVersion: z.string().optional(),
  cipherSuites: z.array(z.string()).optional(),
  curves: z.array(z.string()).optional(),
});
export type TlsSettings = z.infer<typeof tlsSettings>;

/** The front of another replica that serves, as `ADDRESS:PORT`. */
const peerFront = z.object({ host: z.string(), front: z.string() });
export type PeerFront = z.infer<typeof peerFront>;

/** A terminator outlives an upgrade of Baton and a rollback of that, so all that has a safe default may be left out. */
const course = z.object({
  active: server,
  keys: keyFiles,
  /** The directory that has an entry for each revoked credential. */
  revocations: z.string().optional(),
  tls: tlsSettings.default({}),
  /** Whether the server gives a certificate's user the extra `credential-id`. */
  credentialIds: z.boolean(),
  /** Whether a slot learns of the other's writes only after a while, as with a kine in each. */
  slotsLag: z.boolean(),
  /** Where the front listens. A client that has connected elsewhere is asked to leave. */
  bindings: z.array(binding).optional(),
  /** The roll under way. The counts begin anew with each. */
  roll: z.string().optional(),
  /** For a replica: its host, the fronts that can stand in for its server, and the lineup that it hands out. */
  host: z.string().optional(),
  peers: z.array(peerFront).optional(),
  lineup: lineup.optional(),
  /** Whether every request is to go to a peer, even while the active server answers. */
  divert: z.boolean().optional(),
});
export type Course = z.infer<typeof course>;

/** What a terminating front answers itself, on the cluster's port. */
export const batonPaths = { health: '/baton/healthz', lineup: '/baton/lineup', hold: '/baton/hold' } as const;

/** A canary ends unasked this long after it was last repeated. */
export const canaryLapseMs = 5000;

const named = z.object({ backend });
/** Leaves out each request that could change something. */
const onlyReads = z.boolean().optional();

export const terminatorVerbs = {
  /** Sends new requests to the active server, and moves the watches there. `notAfter` is as for the relay. */
  follow: { input: course.extend({ notAfter: z.number().optional() }), output: nothing },
  /** Reads the keys of a course that will probably be the next, and begins to connect to its server. It sends no request there. */
  prepare: { input: course, output: nothing },
  /** Sends a share of the new requests to another server. A share of 0 ends that. */
  canary: { input: server.extend({ share: z.number().min(0).max(1), onlyReads }), output: nothing },
  counts: { input: z.object({ onlyReads }), output: requestCounts },
  /** How much is still under way on a server, and whether it is the active one. */
  open: { input: named, output: z.object({ open: z.number(), active: z.boolean() }) },
  /** Ends the streams and watches that are still on a former or diverted server, and forgets it. It gives each count only once. */
  release: {
    input: named,
    output: z.object({
      streamsCut: z.number(),
      watchesMoved: z.number(),
      watchesEnded: z.number(),
      answersBroken: z.number().optional(),
    }),
  },
  /** Reads the revocations again, and ends all that is open under a revoked credential. */
  review: { input: nothing, output: nothing },
  /** The certificates of the open connections, each with the fingerprint of its CA. */
  clients: {
    input: nothing,
    output: z.array(z.object({ id: z.string(), user: z.string(), issuer: z.string() })),
  },
  /** Asks each client to connect anew, and exits when the last has gone. */
  leave: { input: nothing, output: nothing },
} satisfies Verbs;

export type TerminatorVerbs = typeof terminatorVerbs;
