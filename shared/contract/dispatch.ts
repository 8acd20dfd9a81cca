import { BatonError } from '../system/errors.ts';
import { parseInput } from './parse.ts';
import type { CallContext, Handlers, Verbs } from './verbs.ts';

/** Checks a call's input, and gives it to its handler. `who` names the service in errors. */
export async function dispatch<V extends Verbs>(
  who: string,
  verbs: V,
  handlers: Handlers<V>,
  name: string,
  input: unknown,
  context: CallContext,
): Promise<unknown> {
  const verb = Object.hasOwn(verbs, name) ? verbs[name] : undefined;
  if (!verb) throw new BatonError('BadRequest', `${who} has no verb "${name}"`);
  const handler = handlers[name] as (input: unknown, context: CallContext) => Promise<unknown>;
  return handler(parseInput(verb.input, input, 'BadRequest'), context);
}
