import type { Course, TerminatorVerbs } from '../../../shared/host/terminator/protocol.ts';
import { BatonError, messageOf } from '../../../shared/system/errors.ts';
import { within } from '../../../shared/system/time.ts';
import type { ControlHandlers } from '../control.ts';
import { dispatcher } from './dispatch.ts';
import { Keyring } from './keyring.ts';
import { defaultLimits, type Limits } from './limits.ts';
import { Listener } from './listener.ts';
import { Router } from './router.ts';

const keyLookMs = 5000;
const catchUpMs = 3000;

export interface Terminator {
  handlers: ControlHandlers<TerminatorVerbs>;
  /** Resolves when it has been told to leave, and its last client has gone. */
  left: Promise<void>;
}

/** Takes the relay's connections on a Unix socket. It serves none until it is told what to follow. */
export async function startTerminator(
  socketPath: string,
  limits: Limits = defaultLimits,
): Promise<Terminator> {
  const keys = new Keyring();
  const router = new Router(keys);
  const listener = new Listener(keys, limits, dispatcher(router, limits));
  await listener.listen(socketPath);

  function reload(course?: Course): void {
    try {
      keys.load(course);
    } finally {
      listener.review();
    }
  }
  const keyLook = setInterval(() => {
    try {
      reload();
    } catch (error) {
      console.error(`terminator: it keeps the certificates that it has: ${messageOf(error)}`);
    }
  }, keyLookMs).unref();

  let tlsSettings: string | undefined;
  const handlers: Terminator['handlers'] = {
    async follow({ notAfter = Number.POSITIVE_INFINITY, ...course }) {
      if (Date.now() > notAfter) throw new BatonError('Expired', 'the switch came late');
      reload(course);
      // A connection that was made under other TLS settings must not outlast them.
      const settings = JSON.stringify(course.tls);
      if (settings !== (tlsSettings ?? settings)) listener.dismissAll();
      tlsSettings = settings;
      router.follow(course);
      if (course.bindings) listener.dismissOutside(course.bindings);
      return {};
    },
    async prepare(next) {
      router.prepareFor(next);
      return {};
    },
    async canary({ share, onlyReads, ...server }) {
      router.setCanary(server, share, onlyReads);
      return {};
    },
    counts: async ({ onlyReads }) => (onlyReads ? router.readCounts : router.counts),
    open: async ({ backend }) => ({
      open: router.find(backend)?.passages.size ?? 0,
      active: router.isActive(backend),
    }),
    async release({ backend }) {
      // Once the former backend is forgotten, no read would wait for its last writes, so the active backend must see them first.
      if (router.find(backend)) await within(router.caughtUp(router.active), catchUpMs);
      return router.release(backend);
    },
    async review() {
      keys.readRevocations();
      listener.review();
      return {};
    },
    async clients() {
      const known = listener.identities().flatMap(({ id = '', user, proxy, issuers }) => {
        const [name, issuer] = user ? [user.name, issuers?.user] : [proxy, issuers?.proxy];
        return name && issuer ? { id, user: name, issuer } : [];
      });
      return [...new Map(known.map((each) => [`${each.issuer} ${each.id}`, each])).values()];
    },
    async leave() {
      listener.leave();
      return {};
    },
  };
  const left = listener.left.then(() => {
    clearInterval(keyLook);
    router.stop();
  });
  return { handlers, left };
}
