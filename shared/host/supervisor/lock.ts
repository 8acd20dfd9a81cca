import { makePrivateDir } from '../../system/files.ts';
import { acquireLock } from '../../system/lock.ts';
import type { Layout } from '../layout.ts';

export const installationLock = (layout: Layout): string => layout.path('run', 'up.lock');

/** Two commands must not start, stop or change one installation at once. */
export async function exclusively<T>(layout: Layout, work: () => Promise<T>): Promise<T> {
  makePrivateDir(layout.path('run'));
  const release = await acquireLock(installationLock(layout), { wait: true });
  return work().finally(release);
}
