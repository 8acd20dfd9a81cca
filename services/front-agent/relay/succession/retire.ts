import { spawnSync } from 'node:child_process';
import type { Layout } from '../../../../shared/host/layout.ts';
import { findProcess, register, registerPid, unregister } from '../../../../shared/host/processes.ts';
import { RelayClient } from '../../../../shared/host/relay/client.ts';
import { type RelayVerbs, relayVerbs } from '../../../../shared/host/relay/protocol.ts';
import { messageOf } from '../../../../shared/system/errors.ts';
import { becomes, sleep } from '../../../../shared/system/time.ts';
import { serveControl } from '../../control.ts';
import type { Relay, RelayHandlers } from '../relay.ts';
import { Successor } from './successor.ts';

const offerEveryMs = 20;
/** Time for the last answers to reach those who asked. */
const lingerMs = 1000;

/** Tells front-agent, `baton down` and systemd which process is the relay now. */
function abdicate(layout: Layout, { pid }: Successor): void {
  const { unit, invocationId } = findProcess(layout, 'relay') ?? {};
  register(layout, 'relay', { ...registerPid(layout, 'relay', pid), unit, invocationId });
  registerPid(layout, 'old-relay', process.pid);
  unregister(layout, 'relay', process.pid);
  if (process.env.NOTIFY_SOCKET) spawnSync('systemd-notify', [`--pid=${pid}`], { stdio: 'inherit' });
}

/** Takes the relay's commands, and `succeed`. After that one, the process ends with its last connection. */
export async function serveUntilSucceeded(
  layout: Layout,
  { routes, handlers, holding }: Relay,
  unlock: () => void,
): Promise<void> {
  /** Whether another relay has taken over. Commands wait while that is undecided. */
  let succeeded = Promise.resolve(false);

  const succeed: RelayHandlers['succeed'] = async ({ command, boundMs }) => {
    const deadline = performance.now() + boundMs;
    // Waits for a handover's hold to end, since a successor would know nothing of it. A hold that a crash has
    // left lapses within this time.
    await becomes(() => !holding(), boundMs / 2);
    const leaving = [...routes.values()];
    const starting = Successor.start(command, leaving, deadline - performance.now());
    succeeded = starting.then(
      () => true,
      // The failed successor may already have replaced the control socket, so this relay takes it back.
      () => serveControl(layout.relaySocket, relayVerbs, all).then(() => false),
    );
    const successor = await starting.finally(() => succeeded);
    routes.clear();
    for (const { listeners } of leaving) listeners.close();
    try {
      abdicate(layout, successor);
    } catch (error) {
      console.error(`relay: the successor was not registered: ${messageOf(error)}`);
    }
    unlock();

    const offer = async (): Promise<number> => {
      for (const route of leaving) await successor.offer(route).catch(() => {});
      await sleep(offerEveryMs);
      return leaving.flatMap((route) => route.connections()).length;
    };
    const kept = await offer();
    void (async (): Promise<void> => {
      for (let left = kept; left > 0; ) left = await offer();
      await sleep(lingerMs);
      process.exit(0);
    })();
    return { kept };
  };

  const own: RelayHandlers = { ...handlers, succeed };
  const next = new RelayClient(layout.relaySocket);
  const verbs = Object.keys(relayVerbs) as (keyof RelayVerbs)[];
  const dispatch = (verb: keyof RelayVerbs) => async (input: never) =>
    (await succeeded) ? next.send(verb, input) : own[verb](input);
  const all = Object.fromEntries(verbs.map((verb) => [verb, dispatch(verb)])) as RelayHandlers;
  await serveControl(layout.relaySocket, relayVerbs, all);
}
