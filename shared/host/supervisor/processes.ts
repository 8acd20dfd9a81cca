import { serviceNames } from '../../contract/subjects.ts';
import { BatonError } from '../../system/errors.ts';
import { findInstall } from '../install-record.ts';
import type { Layout } from '../layout.ts';
import { findLogin } from '../login.ts';

export const processNames = ['nats-server', ...serviceNames];

/** What runs here: with a NATS elsewhere, only one role's services. */
export function processesOf(layout: Layout, env: NodeJS.ProcessEnv): string[] {
  const kind = findInstall(layout)?.role ?? findLogin(layout, env)?.role.kind;
  if (!kind) return processNames;
  if (kind !== 'host' && kind !== 'scheduler')
    throw new BatonError(
      'BadConfig',
      `the NATS login is ${kind === 'operator' ? 'an' : 'a'} ${kind}'s, and runs no service`,
    );
  return serviceNames.filter((name) => (name === 'roll-scheduler') === (kind === 'scheduler'));
}
