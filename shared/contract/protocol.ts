// Commands to a host's services, and their answers, carry a protocol number. Two sides that differ do no work together.
import * as z from 'zod';
import { BatonError } from '../system/errors.ts';

/** Raise it with every change to host.ts that the other side could misread. The public API has no such number. */
export const protocol = 2;

/** Protocol 1 had no number. It finds none of its own fields in this wrapper, so it refuses the command too. */
const wrapper = z.object({ protocol: z.int(), body: z.unknown() }).catch({ protocol: 1, body: undefined });

export const wrap = (body: object): object => ({ protocol, body });

function mismatch(service: string, speaks: number, callerSpeaks: number): BatonError {
  const behind =
    speaks < callerSpeaks
      ? 'that host'
      : "the caller (the scheduler's host, or this command line with --local)";
  return new BatonError(
    'ProtocolMismatch',
    `${service} speaks protocol ${speaks} and its caller speaks protocol ${callerSpeaks}, so nothing was done. ` +
      `Clusters serve on. Bring ${behind} to the same release with \`baton host upgrade\``,
  );
}

/** The body of a command. `service` names the service and its host. */
export function unwrapCommand(message: unknown, service: string): unknown {
  const found = wrapper.parse(message);
  if (found.protocol !== protocol) throw mismatch(service, protocol, found.protocol);
  return found.body;
}

/** An answer has the number beside its own fields, so that a caller of any protocol can read a refusal. */
export const stamp = (answer: object): object => ({ ...answer, protocol });

export function checkAnswer(answer: unknown, service: string): void {
  const { protocol: speaks = 1 } = Object(answer);
  if (speaks !== protocol) throw mismatch(service, speaks, protocol);
}
