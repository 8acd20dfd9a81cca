// How the scheduler learns who has sent a message. A header would not do, since JetStream drops the one that NATS adds.
// Instead, the server renames a person's subjects as they enter the scheduler's account, and no client can do the same.
import type { Person } from '../contract/role.ts';
import { streams, subjects } from '../contract/subjects.ts';
import type { Bus } from './connection.ts';

export const loginOf = ({ kind, name }: Person): string => `${kind}-${name}`;

/** The login and the subject that it has published to. A subject that the server has not renamed has no login. */
export function readSubject(subject: string): { login?: string; subject: string } {
  const [, login, rest] = /^baton\.from\.([\w-]+|\*)\.(.*)$/s.exec(subject) ?? [];
  return login ? { login, subject: `baton.${rest}` } : { subject };
}

const withAccounts = new WeakMap<AbortSignal, boolean>();

/**
 * Whether the scheduler's login has an account to itself. Without that, any client could publish under another's name.
 * It can then reach the reports, although its own account has no such stream.
 */
export async function hasAccounts(bus: Bus): Promise<boolean> {
  const { session } = bus;
  const known = withAccounts.get(session);
  if (known !== undefined) return known;
  const manager = await bus.manager();
  await manager.streams.info(streams.reports);
  const found = (await manager.streams.names(subjects.report('*', '*')).next()).length === 0;
  withAccounts.set(session, found);
  return found;
}
