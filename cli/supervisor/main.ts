import { Layout, stateDirFrom } from '../../shared/host/layout.ts';
import { keepLogsSmall } from '../../shared/host/logs.ts';
import { registerPid } from '../../shared/host/processes.ts';
import { messageOf } from '../../shared/system/errors.ts';
import { acquireLock } from '../../shared/system/lock.ts';
import { createLogger } from '../../shared/system/log.ts';
import { untilInterrupted } from '../context.ts';
import { keepNatsWell } from '../local/nats-health.ts';
import { watchForHangs } from './life.ts';
import { supervise } from './supervise.ts';

const log = createLogger('supervisor');
const signal = untilInterrupted();
try {
  const layout = new Layout(stateDirFrom(process.env));
  if (!(await acquireLock(layout.path('run', 'supervisor.lock'), { wait: false })))
    throw new Error('another supervisor is running');
  registerPid(layout, 'supervisor', process.pid);
  keepLogsSmall(layout, log, signal);
  watchForHangs(layout, log, signal);
  void keepNatsWell(layout, 'supervisor', log, signal);
  await supervise(layout, log, signal);
} catch (error) {
  if (!signal.aborted) log.error(messageOf(error));
  process.exitCode = signal.aborted ? 0 : 1;
}
process.exit();
