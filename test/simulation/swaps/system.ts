// Put in place of Baton's thin layers over processes, ports, programs and the relay's socket.

import { relayVerbs } from '../../../shared/host/relay/protocol.ts';
import { BatonError, failureOf } from '../../../shared/system/errors.ts';
import { awaitExit, signalProcess } from '../../../shared/system/signals.ts';
import { current, effect, here, later, note, pass, processWith, world } from '../world/kernel.ts';
import { identify, isAlive } from './procfs.ts';

const say = (...words) => note(() => `logs ${JSON.stringify(words)}`);
export const createLogger = () => ({ info: say, warn: say, error: say });

export const hostRunner = () => ({
  async start(unit, _, remember, { name }) {
    effect(`starts ${name.join(' ')}`);
    const child = here().fork(name.at(-1));
    // Until it is told to go on, it dies with its parent.
    current.onDeath.push(() => child.told || child.kill());
    await pass(1);
    try {
      if (!child.alive) throw new BatonError('MemberExited', `${unit.program} could not be started`);
      remember(identify(child.pid));
      effect(`lets ${child.name}.${child.pid} run`);
    } catch (error) {
      child.kill();
      throw error;
    }
    child.told = true;
    if (child.alive) here().exec(child, unit);
  },
  isRunning: isAlive,
  signal: signalProcess,
  awaitExit,
});

export const Cue = {
  async place() {
    const cue = { given: false };
    current.cue = cue;
    const owner = current;
    return {
      reached: () => true,
      give() {
        if (owner.alive) cue.given = true;
        owner.cue = undefined;
      },
      close() {},
    };
  },
};

export const loopback = '127.0.0.1';
export const canBind = async (port) => !here().listeners.has(port);
export const bindProblem = async (port) => ((await canBind(port)) ? undefined : 'EADDRINUSE');
export const acceptsConnections = async (port) => !(await canBind(port));
export async function findFreePort(taken) {
  let port = 10_000;
  while (taken(port) || !(await canBind(port))) port++;
  return port;
}

/** A program is `/programs/VERSION/NAME`. */
const programAt = (path) =>
  path.startsWith('/proc/') ? processWith(Number(path.split('/')[2])).program : path;
export function digestOf(content) {
  const text = String(content);
  let hash = 7;
  for (let at = 0; at < text.length; at++) hash = (hash * 31 + text.charCodeAt(at)) % 2 ** 47;
  return String(hash);
}
export const digestOfFile = async (path) =>
  path.startsWith('/state/') ? `${here().disk.require(path).text.length}` : programAt(path);
export async function transfer(from, to) {
  here().disk.write(to, here().disk.require(from).text);
  here().disk.flush(to);
}
export const hostChecks = async () => [
  { name: 'memory', level: here().cramped ? 'advisory' : 'ok', message: 'as it is' },
];
export const keepVigils = () => () => {};
export const serveLocally = async () => {};
export const programVersion = async (path) => programAt(path).split('/')[2];
export async function ensureTool({ name, version = 'v3.6.0' }) {
  const names = name === 'etcd' ? ['etcd', 'etcdctl'] : [name];
  return {
    version,
    programs: Object.fromEntries(names.map((each) => [each, `/programs/${version}/${each}`])),
  };
}
export const toolSettings = () => ({ cacheDir: '/programs', ownDirs: [] });

export class RelayClient {
  send(verb, input) {
    if (verb !== 'list' && verb !== 'status') effect(`tells the relay to ${verb} ${JSON.stringify(input)}`);
    const [caller, host] = [current, here()];
    const held = caller.pausedUntil > world.now;
    return new Promise((resolve, reject) => {
      const silent = () => reject(new BatonError('Unreachable', 'the relay does not answer'));
      later(Math.max(0, caller.pausedUntil - world.now) + world.random.between(0, 1), world.nature, () => {
        // It was paused as it sent this, and never woke.
        if (held && !caller.alive) return;
        const { owner, handlers } = host.relay ?? {};
        if (!owner?.alive) return later(0, caller, silent);
        owner.onDeath.push(() => later(0, caller, silent));
        later(0, owner, () =>
          handlers[verb](relayVerbs[verb].input.parse(input)).then(
            (output) => owner.alive && later(0, caller, () => resolve(output)),
            (error) =>
              owner.alive &&
              later(0, caller, () => reject(new BatonError(failureOf(error).code, error.message))),
          ),
        );
      });
    });
  }

  hangsUp(boundMs) {
    const [caller, owner] = [current, here().relay?.owner];
    return new Promise((resolve) => {
      later(owner?.alive ? boundMs : 0, caller, resolve);
      owner?.onDeath.push(() => later(0, caller, resolve));
    });
  }

  async find(route) {
    return (await this.send('list', {})).find((each) => each.route === route);
  }
}

/** The simulation's files are in JSON. */
export const parseYaml = (schema, bytes) => schema.parse(JSON.parse(bytes));

/** No client ever connects, so a terminating front has no terminator, and the relay leads straight to the server. */
export class Terminators {
  async provide() {}
  async follow() {}
  async dismissOthers() {}
  stop() {}
}
