// A process that is alive may still do nothing. These checks name the part that does not answer.

import { hasCode } from '../../system/errors.ts';
import { isSuspended, type ProcessId } from '../../system/procfs.ts';
import type { Layout } from '../layout.ts';
import { findProcess } from '../processes.ts';
import { RelayClient } from '../relay/client.ts';
import { terminatorsOf } from '../terminator/client.ts';

export function suspension(name: string, id: ProcessId): string | undefined {
  return isSuspended(id) ? `${name} (pid ${id.pid}) is stopped by a signal` : undefined;
}

/** Asks the relay, and the terminator behind it. `fault` says why no client would reach the backend. */
export async function askFront(
  layout: Layout,
  cluster: string,
): Promise<{ backend?: string; fault?: string }> {
  const relay = findProcess(layout, 'relay');
  const stopped = relay && suspension('the relay', relay);
  if (stopped) return { fault: stopped };
  const route = await new RelayClient(layout.relaySocket).find(cluster).catch((error): string => {
    // With no relay there is no backend, which is a finding and not a failure to read.
    if (!hasCode(error, 'Unreachable')) throw error;
    return relay ? `the relay (pid ${relay.pid}) does not answer` : 'the relay is not running';
  });
  if (typeof route === 'string') return { fault: route };
  if (route?.failure) return { fault: `the relay cannot listen on port ${route.port}: ${route.failure}` };
  const { backend, via } = route ?? {};
  if (!via) return { backend };

  const terminator = terminatorsOf(layout, cluster).find(
    ({ id }) => layout.terminatorSocket(id.pid, 'traffic') === via,
  );
  if (!terminator) return { backend, fault: 'the terminator is not running' };
  const fault =
    suspension('the terminator', terminator.id) ??
    (await terminator.send('counts', {}).then(
      () => undefined,
      () => `the terminator (pid ${terminator.id.pid}) does not answer`,
    ));
  return { backend, fault };
}
