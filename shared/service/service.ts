import { setMaxListeners } from 'node:events';
import { busAddress } from '../bus/address.ts';
import { Bus } from '../bus/connection.ts';
import { announce } from '../bus/discovery.ts';
import type { BusAddress } from '../bus/options.ts';
import { serve } from '../bus/serve.ts';
import { type HostService, type HostVerbs, hostVerbs } from '../contract/host.ts';
import { type ServiceName, subjects } from '../contract/subjects.ts';
import type { Handlers } from '../contract/verbs.ts';
import { type HostConfig, readHostConfig } from '../host/config.ts';
import type { Layout } from '../host/layout.ts';
import { serveLocally } from '../host/local-calls.ts';
import { keepLogsSmall } from '../host/logs.ts';
import { hostName } from '../host/name.ts';
import { registerPid } from '../host/processes.ts';
import { givePulse } from '../host/pulse.ts';
import { BatonError, hasCode, messageOf } from '../system/errors.ts';
import { makePrivateDir } from '../system/files.ts';
import { acquireLock } from '../system/lock.ts';
import { createLogger, type Logger } from '../system/log.ts';
import { sleep, untilAborted } from '../system/time.ts';

export interface ServiceContext {
  name: ServiceName;
  host: string;
  layout: Layout;
  config: HostConfig;
  log: Logger;
  /** Aborts when the service is told to stop. */
  signal: AbortSignal;
  /** Set once the service takes commands. Returns false while NATS is unreachable. */
  isReady?: () => boolean;
}

export async function openService(
  name: ServiceName,
  layout: Layout,
  signal: AbortSignal,
): Promise<ServiceContext> {
  const config = readHostConfig(layout);
  // Every cluster's work listens to this signal, so Node's warning about many listeners would be false.
  setMaxListeners(0, signal);
  makePrivateDir(layout.path('run'));
  // Schedulers share work through JetStream. A host's files have one writer each.
  if (
    name !== 'roll-scheduler' &&
    !(await acquireLock(layout.path('run', `${name}.lock`), { wait: false }))
  ) {
    throw new BatonError('Busy', `${name} is already running in ${layout.root}`);
  }
  registerPid(layout, name, process.pid);
  givePulse();
  const log = createLogger(name);
  void keepLogsSmall(layout, log, signal);
  return { name, host: hostName(layout, config), layout, config, log, signal };
}

export function serviceAddress(name: ServiceName, layout: Layout): BusAddress {
  return busAddress(layout, name === 'roll-scheduler' ? 'scheduler' : 'host', process.env);
}

/** Waits for NATS for as long as it takes. A refused login is final. */
export async function connectService({ name, layout, log, signal }: ServiceContext): Promise<Bus> {
  for (let tries = 0; ; tries++) {
    try {
      return await Bus.connect(serviceAddress(name, layout), name);
    } catch (error) {
      if (!hasCode(error, 'NotRunning')) throw error;
      if (tries === 0) log.warn(`waiting for NATS: ${messageOf(error)}`);
      await sleep(250, signal);
    }
  }
}

/** Says that the service is there, and returns when it is told to stop. */
export async function runUntilStopped(context: ServiceContext, bus: Bus): Promise<void> {
  const { name, host, log, signal } = context;
  await announce(bus, { name, host, pid: process.pid });
  context.isReady = () => bus.connected;
  log.info({ host }, 'ready');
  await untilAborted(signal);
  log.info('stopping');
}

/** Answers the scheduler's commands until the service is told to stop. */
export async function serveHost<S extends HostService>(
  context: ServiceContext,
  service: S,
  handlers: Handlers<HostVerbs[S]>,
): Promise<void> {
  await serveLocally(context.layout, service, handlers).catch((error) =>
    context.log.warn(`no command with --local will be heard: ${messageOf(error)}`),
  );
  const bus = await connectService(context);
  serve(bus, subjects.host(context.host, service), hostVerbs[service], handlers, context.log, {
    onHost: `${service} on host ${context.host}`,
  });
  await runUntilStopped(context, bus);
  await bus.close();
}
