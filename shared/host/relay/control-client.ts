import { once } from 'node:events';
import { connect } from 'node:net';
import { text } from 'node:stream/consumers';
import { failure } from '../../contract/fields.ts';
import type { InputOf, OutputOf, Verb, Verbs } from '../../contract/verbs.ts';
import { BatonError, messageOf } from '../../system/errors.ts';
import { withSocketPath } from './socket-path.ts';

const answerMs = 5000;

/** Commands one of the processes that carry a front's traffic, over its Unix socket. */
export class ControlClient<V extends Verbs> {
  readonly #socketPath: string;
  readonly #verbs: V;
  readonly #who: string;

  constructor(socketPath: string, verbs: V, who: string) {
    this.#socketPath = socketPath;
    this.#verbs = verbs;
    this.#who = who;
  }

  /** Resolves when the process hangs up, as it does when it dies, or at the bound. */
  async hangsUp(boundMs: number): Promise<void> {
    await withSocketPath(this.#socketPath, (path) => {
      const socket = connect({ path, timeout: boundMs }).unref();
      return once(socket.once('timeout', () => socket.destroy()).resume(), 'close');
    }).catch(() => {});
  }

  async send<Name extends keyof V>(verb: Name, input: InputOf<V[Name]>): Promise<OutputOf<V[Name]>> {
    const timeout = answerMs + ((input as { boundMs?: number }).boundMs ?? 0);
    const reply = await withSocketPath(this.#socketPath, async (path) => {
      const socket = connect({ path, timeout });
      socket.once('timeout', () => socket.destroy(new Error('timed out')));
      socket.write(`${JSON.stringify({ verb, input })}\n`);
      return JSON.parse(await text(socket));
    }).catch((error) => {
      throw new BatonError(
        'Unreachable',
        `${this.#who} does not answer (${messageOf(error)}): is front-agent running?`,
      );
    });
    if (reply.failure) {
      const { code, message } = failure.parse(reply.failure);
      throw new BatonError(code, message);
    }
    return (this.#verbs[verb] as Verb).output.parse(reply.output) as OutputOf<V[Name]>;
  }
}
