import { once } from 'node:events';
import { chmodSync, renameSync, rmSync } from 'node:fs';
import { createServer, type Socket } from 'node:net';
import * as z from 'zod';
import { parseJson } from '../../shared/contract/json.ts';
import { parseInput } from '../../shared/contract/parse.ts';
import { TextFault } from '../../shared/contract/text-fault.ts';
import type { InputOf, OutputOf, Verb, Verbs } from '../../shared/contract/verbs.ts';
import { withSocketPath } from '../../shared/host/relay/socket-path.ts';
import { failureOf } from '../../shared/system/errors.ts';

const longestLine = 64 * 1024;

export type ControlHandlers<V extends Verbs> = {
  [Name in keyof V]: (input: InputOf<V[Name]>) => Promise<OutputOf<V[Name]>>;
};

async function answer<V extends Verbs>(
  line: string,
  verbs: V,
  handlers: ControlHandlers<V>,
): Promise<object> {
  const command = z.object({ verb: z.enum(Object.keys(verbs)), input: z.unknown() });
  try {
    const { verb, input } = parseInput(command, parseJson(line), 'BadRequest');
    const handler = handlers[verb] as (input: unknown) => Promise<unknown>;
    return { output: await handler(parseInput((verbs[verb] as Verb).input, input, 'BadRequest')) };
  } catch (error) {
    if (!(error instanceof TextFault)) return { failure: failureOf(error) };
    return { failure: { code: 'BadRequest', message: `the command is not JSON: ${error.message}` } };
  }
}

/** A client has `patienceMs` to send its line, and as long again to take the answer and leave. */
function converse(socket: Socket, answerTo: (line: string) => Promise<object>, patienceMs: number): void {
  let received = '';
  let timer = setTimeout(() => refuse(`no whole line came in ${patienceMs} ms`), patienceMs);

  function reply(pending: Promise<object>): void {
    clearTimeout(timer);
    socket.off('data', collect).off('end', run);
    void pending.then((result) => {
      socket.end(`${JSON.stringify(result)}\n`);
      if (!socket.destroyed) timer = setTimeout(() => socket.destroy(), patienceMs);
    });
  }
  function refuse(message: string): void {
    reply(Promise.resolve({ failure: { code: 'BadRequest', message } }));
  }
  function run(): void {
    reply(answerTo(received));
  }
  function collect(chunk: string): void {
    const [line = ''] = chunk.split('\n', 1);
    received += line;
    if (received.length > longestLine) refuse(`a command may have ${longestLine} characters`);
    else if (line !== chunk) run();
  }

  socket.setEncoding('utf8').on('data', collect).on('end', run);
  socket.on('error', () => {}).on('close', () => clearTimeout(timer));
}

/** Takes commands on a Unix socket that only this user can open. The socket replaces an existing one atomically, so no command finds the path missing. */
export async function serveControl<V extends Verbs>(
  path: string,
  verbs: V,
  handlers: ControlHandlers<V>,
  patienceMs = 30_000,
): Promise<void> {
  const draft = `${path}.new`;
  rmSync(draft, { force: true });
  const server = createServer({ allowHalfOpen: true }, (socket) =>
    converse(socket, (line) => answer(line, verbs, handlers), patienceMs),
  );
  await withSocketPath(draft, (short) => once(server.listen(short), 'listening'));
  server.on('error', () => {});
  chmodSync(draft, 0o600);
  renameSync(draft, path);
}
