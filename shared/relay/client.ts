import { connect } from 'node:net';
import { text } from 'node:stream/consumers';
import { failure } from '../contract/fields.ts';
import type { InputOf, OutputOf } from '../contract/verbs.ts';
import { BatonError, messageOf } from '../errors.ts';
import { type RelayVerbs, type RouteStatus, relayVerbs } from './protocol.ts';
import { withSocketPath } from './socket-path.ts';

const answerMs = 5000;

export class RelayClient {
  readonly #socketPath: string;

  constructor(socketPath: string) {
    this.#socketPath = socketPath;
  }

  async send<Name extends keyof RelayVerbs>(
    verb: Name,
    input: InputOf<RelayVerbs[Name]>,
  ): Promise<OutputOf<RelayVerbs[Name]>> {
    const timeout = answerMs + ('boundMs' in input ? input.boundMs : 0);
    const reply = await withSocketPath(this.#socketPath, async (path) => {
      const socket = connect({ path, timeout });
      socket.once('timeout', () => socket.destroy(new Error('timed out')));
      socket.write(`${JSON.stringify({ verb, input })}\n`);
      return JSON.parse(await text(socket));
    }).catch((error) => {
      throw new BatonError(
        'Unreachable',
        `the relay does not answer (${messageOf(error)}): is front-agent running?`,
      );
    });
    if (reply.failure) {
      const { code, message } = failure.parse(reply.failure);
      throw new BatonError(code, message);
    }
    return relayVerbs[verb].output.parse(reply.output) as OutputOf<RelayVerbs[Name]>;
  }

  async find(route: string): Promise<RouteStatus | undefined> {
    return (await this.send('list', {})).find((each) => each.route === route);
  }
}
