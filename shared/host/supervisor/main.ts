import { untilInterrupted } from '../../system/caller.ts';
import { messageOf } from '../../system/errors.ts';
import { preferMemoryToSpeed } from '../../system/heap.ts';
import { acquireLock } from '../../system/lock.ts';
import { createLogger } from '../../system/log.ts';
import { localLayout } from '../layout.ts';
import { keepLogsSmall } from '../logs.ts';
import { registerPid } from '../processes.ts';
import { watchForHangs } from './life.ts';
import { keepNatsWell } from './nats-health.ts';
import { supervise } from './supervise.ts';

preferMemoryToSpeed();
const log = createLogger('supervisor');
const signal = untilInterrupted();
try {
  const layout = localLayout();
  if (!(await acquireLock(layout.path('run', 'supervisor.lock'), { wait: false })))
    throw new Error('another supervisor is running');
  registerPid(layout, 'supervisor', process.pid);
  void keepLogsSmall(layout, log, signal);
  watchForHangs(layout, log, signal);
  void keepNatsWell(layout, 'supervisor', log, signal);
  await supervise(layout, log, signal);
} catch (error) {
  if (!signal.aborted) log.error(messageOf(error));
  process.exitCode = signal.aborted ? 0 : 1;
}
process.exit();
