import { busAddress } from '../../bus/address.ts';
import type { BusAddress } from '../../bus/options.ts';
import type { ServiceInfo } from '../../contract/status.ts';
import { serviceNames } from '../../contract/subjects.ts';
import type { Caller } from '../../system/caller.ts';
import { BatonError, hasCode } from '../../system/errors.ts';
import { lastWords } from '../../system/logs.ts';
import { entryPoint } from '../../system/own-package.ts';
import { becomes } from '../../system/time.ts';
import { readHostConfig } from '../config.ts';
import { findInstall } from '../install-record.ts';
import type { Layout } from '../layout.ts';
import { hostName } from '../name.ts';
import { launch, ownProcesses } from '../processes.ts';
import { launchEnv, servicesEnv } from './environment.ts';
import { startSupervisor, stopSupervisor } from './launch.ts';
import { exclusively } from './lock.ts';
import { natsIsOutdated, prepareNats } from './nats.ts';
import { processesOf } from './processes.ts';
import { stopProcesses } from './stop.ts';
import { runningUnits, startUnits } from './units.ts';

const answerBoundMs = 60_000;

/** The NATS that this host's services use. */
export function servicesBus(layout: Layout, env: NodeJS.ProcessEnv): BusAddress {
  return busAddress(layout, 'operator', servicesEnv(layout, env));
}

async function notRunning(layout: Layout, names: string[]): Promise<string[]> {
  const running =
    findInstall(layout)?.runner === 'systemd'
      ? await runningUnits(layout, names)
      : ownProcesses(layout).map(({ name }) => name);
  return names.filter((name) => !running.includes(name));
}

/** Starts those of NATS and the services that are not running. On an installed host, that is its current release. */
export async function startProcesses(
  layout: Layout,
  caller: Caller,
  env: NodeJS.ProcessEnv,
  names = processesOf(layout, env),
): Promise<void> {
  const config = readHostConfig(layout);
  const install = findInstall(layout);
  const baton = entryPoint('baton', install && layout.install(install.account, 'current'));
  const host = hostName(layout, config, env);
  if (names.includes('nats-server') && (await natsIsOutdated(layout, config, host, caller)))
    await stopProcesses(layout, ['nats-server']);
  const commands = new Map<string, [string, ...string[]]>();
  for (const name of await notRunning(layout, names))
    commands.set(
      name,
      name === 'nats-server' ? await prepareNats(layout, config, host, caller) : [...baton, 'service', name],
    );
  if (install?.runner === 'systemd') return startUnits(layout, commands);

  const serviceEnv = launchEnv(layout, env);
  for (const [name, command] of commands)
    launch(layout, name, command, name === 'nats-server' ? {} : serviceEnv);
}

/** Returns when each of this host's services answers on NATS. It fails at once if one exits. */
export async function awaitAnswers(
  layout: Layout,
  signal: AbortSignal,
  env: NodeJS.ProcessEnv,
): Promise<ServiceInfo[]> {
  // The supervisor runs this file too, and has no use for the client and its schemas.
  const { withClient } = await import('../../client/with-client.ts');
  const wanted = processesOf(layout, env);
  const host = hostName(layout, readHostConfig(layout), env);
  let answers: ServiceInfo[] = [];
  const silent = (): string[] =>
    serviceNames.filter((name) => wanted.includes(name) && !answers.some((each) => each.name === name));
  const allAnswer = async (): Promise<boolean> => {
    const [dead] = await notRunning(layout, wanted);
    if (dead) throw new BatonError('MemberExited', `${dead} exited: ${lastWords(layout.serviceLog(dead))}`);
    answers = await withClient((client) => client.services(undefined, host), servicesBus(layout, env)).catch(
      (error) => (hasCode(error, 'NotRunning') ? [] : Promise.reject(error)),
    );
    return silent().length === 0;
  };
  if (await becomes(allAnswer, answerBoundMs, signal)) return answers;
  throw new BatonError('Timeout', `${silent().join(', ')} did not answer: see ${layout.path('logs')}`);
}

/** Starts NATS and the services, or those of them that are not running, and returns when all answer. */
export function startInstallation(
  layout: Layout,
  caller: Caller,
  { restart, env = process.env }: { restart: boolean; env?: NodeJS.ProcessEnv },
): Promise<ServiceInfo[]> {
  return exclusively(layout, async () => {
    if (!restart) await stopSupervisor(layout);
    await startProcesses(layout, caller, env);
    const services = await awaitAnswers(layout, caller.signal, env).catch((error) => {
      // The services run, and are waiting for a NATS elsewhere, so they are to be kept running.
      if (restart && hasCode(error, 'Timeout')) startSupervisor(layout, env);
      throw error;
    });
    if (restart) startSupervisor(layout, env);
    return services;
  });
}
