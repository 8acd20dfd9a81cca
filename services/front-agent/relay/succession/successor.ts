import { type ChildProcess, type SendHandle, spawn } from 'node:child_process';
import { BatonError, messageOf } from '../../../../shared/system/errors.ts';
import { within } from '../../../../shared/system/time.ts';
import type { Route } from '../route.ts';
import type { Bequest, Progress } from './messages.ts';

/** The relay that is taking this one's place. */
export class Successor {
  readonly #child: ChildProcess;

  private constructor(child: ChildProcess) {
    this.#child = child;
  }

  /** Resolves when it listens on every route and takes commands. If it does not, it is killed. */
  static async start(
    [program = '', ...args]: string[],
    routes: Route[],
    boundMs: number,
  ): Promise<Successor> {
    const child = spawn(program, args, { detached: true, stdio: ['ignore', 'inherit', 'inherit', 'ipc'] });
    const successor = new Successor(child);
    const failed = new Promise<never>((_, reject) => {
      child
        .on('error', reject)
        .on('exit', (code, signal) => reject(new Error(`it exited with ${code ?? signal}`)));
    });
    const heard = (progress: Progress): Promise<true> =>
      new Promise((resolve) => child.on('message', (message) => message === progress && resolve(true)));
    const brief = async (): Promise<true> => {
      const serving = heard('serving');
      await heard('ready');
      for (const { config, listeners } of routes)
        for (const { server } of listeners.open) await successor.#send({ kind: 'listener', config }, server);
      await successor.#send({ kind: 'serve' });
      return serving;
    };
    try {
      if (await within(Promise.race([brief(), failed]), boundMs)) return successor;
      throw new Error('it did not get ready');
    } catch (error) {
      child.kill('SIGKILL');
      throw new BatonError('MemberExited', `the new relay did not take over: ${messageOf(error)}`);
    }
  }

  get pid(): number | undefined {
    return this.#child.pid;
  }

  /** Passes on each connection that has no byte in this process. The others must be offered again. */
  async offer(route: Route): Promise<void> {
    for (const connection of route.connections()) {
      const { sockets, knowledge } = (this.#child.connected && connection.detach()) || {};
      if (!sockets || !knowledge) continue;
      try {
        await this.#send({ kind: 'client' }, sockets[0]);
        await this.#send({ kind: 'server', route: route.config.route, knowledge }, sockets[1]);
      } finally {
        // This closes our descriptors alone, which the peers do not notice.
        connection.destroy();
      }
    }
  }

  #send(message: Bequest, handle?: SendHandle): Promise<void> {
    return new Promise((resolve, reject) => {
      // Node queues a socket behind the last one, and never calls back if the channel closes meanwhile.
      const closed = (): void => reject(new Error('it has gone'));
      this.#child.once('exit', closed);
      this.#child.send(message, handle, { keepOpen: true }, (error) => {
        this.#child.off('exit', closed);
        if (error) reject(error);
        else resolve();
      });
    });
  }
}
