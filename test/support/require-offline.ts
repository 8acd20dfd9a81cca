import { isOffline } from './offline.ts';

/** Stops Vitest before a test that is tagged `offline` starts with a route out. */
export default function requireOffline(): void {
  if (!isOffline())
    throw new Error('a test that is tagged offline may run only with no route out: use `npm test -- FILE`');
}
