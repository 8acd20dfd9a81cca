import type { OutputOf } from '../../../shared/contract/verbs.ts';
import type { RelayVerbs, RouteConfig } from '../../../shared/host/relay/protocol.ts';
import { readRoutes } from '../../../shared/host/relay/routes.ts';
import { BatonError } from '../../../shared/system/errors.ts';
import { writeStored } from '../../../shared/system/stored.ts';
import type { ControlHandlers } from '../control.ts';
import { Dismissal } from './dismissal.ts';
import { Park, settle } from './park.ts';
import { Route } from './route.ts';

export type RelayHandlers = ControlHandlers<RelayVerbs>;

const rebindMs = 500;

export interface Relay {
  routes: Map<string, Route>;
  handlers: Omit<RelayHandlers, 'succeed'>;
  /** Whether a handover has connections parked or dismissed. */
  holding: () => boolean;
}

function refuseLate(route: string, notAfter: number | undefined): void {
  if (notAfter !== undefined && Date.now() > notAfter)
    throw new BatonError('Expired', `the switch of ${route} came late`);
}

/** Restores the routes in the state file that are not among those inherited. */
export async function startRelay(statePath: string, routes = new Map<string, Route>()): Promise<Relay> {
  const parks = new Map<string, Park>();
  const dismissals = new Map<string, Dismissal>();

  function find(name: string): Route {
    const route = routes.get(name);
    if (!route) throw new BatonError('FrontUnavailable', `the front of ${name} is missing`);
    return route;
  }

  function former(name: string, backend: string): Route {
    const route = find(name);
    if (route.config.backend === backend) {
      throw new BatonError('NotAllowed', `${backend} is the current backend of ${name}`);
    }
    return route;
  }

  function release(name: string): OutputOf<RelayVerbs['release']> {
    const [result = { heldMs: 0, unparked: 0 }] = [parks, dismissals].flatMap(
      (holds) => holds.get(name)?.release() ?? [],
    );
    parks.delete(name);
    dismissals.delete(name);
    return result;
  }

  function persist(changed?: RouteConfig): void {
    const configs = [...routes.values()].map(({ config }) =>
      config.route === changed?.route ? changed : config,
    );
    writeStored(statePath, { routes: configs });
  }

  let rebinding: NodeJS.Timeout | undefined;
  const astray = (): Route[] => [...routes.values()].filter(({ isInPlace }) => !isInPlace);
  // A port that cannot be bound shows in the route's status, and is tried again.
  function listenLater(): void {
    if (!rebinding && astray().length > 0) rebinding = setTimeout(listenAll, rebindMs).unref();
  }
  async function listenAll(): Promise<void> {
    await Promise.allSettled(astray().map((each) => each.listen()));
    rebinding = undefined;
    listenLater();
  }

  for (const config of readRoutes(statePath))
    if (!routes.has(config.route)) routes.set(config.route, new Route(config));
  await listenAll();

  const handlers: Relay['handlers'] = {
    async open({ route: name, notAfter, address, port, also }) {
      refuseLate(name, notAfter);
      const route = routes.get(name) ?? new Route({ route: name, address, port });
      routes.set(name, route);
      // A roll commits to a port once that is open, so the next relay must know of it by then.
      const config = { ...route.config, address, port: port || route.config.port, also };
      persist(config);
      route.move(config);
      await route.listen().finally(listenLater);
      if (port === 0) persist();
      return { port: route.config.port };
    },
    async close({ route }) {
      routes.get(route)?.close();
      release(route);
      if (routes.delete(route)) persist();
      return {};
    },
    async set({ route: name, backend, via, notAfter }) {
      const route = find(name);
      if (route.config.backend === backend && route.config.via === via) return {};
      refuseLate(name, notAfter);
      const config = { ...route.config, backend, via };
      persist(config);
      await route.switchTo(config);
      return {};
    },
    status: async ({ route }) => find(route).status(),
    list: async () => [...routes.values()].map((each) => each.status()),
    drain: async ({ route, backend }) => ({ closed: former(route, backend).disconnect(backend) }),
    async settle({ route, backend, boundMs }) {
      // A handover begins here. A park left by one that crashed must not pass for this one's.
      release(route);
      await settle(former(route, backend), backend, boundMs);
      return {};
    },
    async park({ route, backend, store, boundMs }) {
      const park = parks.get(route) ?? new Park(former(route, backend), backend, find(store), boundMs);
      parks.set(route, park);
      await park.wait();
      return {};
    },
    seal: async ({ route }) => ({ sealed: (await parks.get(route)?.seal()) ?? true }),
    async answer({ route }) {
      parks.get(route)?.answerServer();
      return {};
    },
    async dismiss({ route, backend, holdHttp2 }) {
      const dismissal = dismissals.get(route) ?? new Dismissal(former(route, backend), backend);
      dismissals.set(route, dismissal);
      return { unanswered: dismissal.renew({ holdHttp2 }) };
    },
    release: async ({ route }) => release(route),
  };
  return { routes, handlers, holding: () => parks.size + dismissals.size > 0 };
}
