import { resolve } from 'node:path';
import { busAddress } from '../../shared/bus/address.ts';
import { findLogin, type Login } from '../../shared/bus/login.ts';
import type { ServiceInfo } from '../../shared/contract/status.ts';
import { serviceNames } from '../../shared/contract/subjects.ts';
import { BatonError, hasCode } from '../../shared/errors.ts';
import { readHostConfig } from '../../shared/host/config.ts';
import type { Layout } from '../../shared/host/layout.ts';
import { hostName } from '../../shared/host/name.ts';
import { launch, ownProcesses } from '../../shared/host/processes.ts';
import { hostTools } from '../../shared/host/tools.ts';
import { entryPoint } from '../../shared/installation.ts';
import { makePrivateDir } from '../../shared/system/files.ts';
import { acquireLock } from '../../shared/system/lock.ts';
import { lastWords } from '../../shared/system/logs.ts';
import { becomes } from '../../shared/time.ts';
import { withClient } from '../context.ts';
import { startNats } from './nats.ts';

const answerBoundMs = 60_000;

/** Two commands must not start or stop one installation at once. */
export async function exclusively<T>(layout: Layout, work: () => Promise<T>): Promise<T> {
  makePrivateDir(layout.path('run'));
  const release = await acquireLock(layout.path('run', 'up.lock'), { wait: true });
  return work().finally(release);
}

/** What runs here: with a login to a NATS elsewhere, only that role's services. */
function processesFor(login: Login | undefined): string[] {
  if (!login) return ['nats-server', ...serviceNames];
  const { kind } = login.role;
  if (kind !== 'host' && kind !== 'scheduler')
    throw new BatonError(
      'BadConfig',
      `the NATS login is ${kind === 'operator' ? 'an' : 'a'} ${kind}'s, and runs no service`,
    );
  return serviceNames.filter((name) => (name === 'roll-scheduler') === (kind === 'scheduler'));
}

async function awaitAnswers(
  layout: Layout,
  host: string,
  login: Login | undefined,
  signal: AbortSignal,
): Promise<ServiceInfo[]> {
  const wanted = processesFor(login);
  let answers: ServiceInfo[] = [];
  const silent = (): string[] =>
    serviceNames.filter(
      (name) => wanted.includes(name) && !answers.some((each) => each.name === name && each.host === host),
    );
  const allAnswer = async (): Promise<boolean> => {
    const running = ownProcesses(layout).map(({ name }) => name);
    const dead = wanted.find((name) => !running.includes(name));
    if (dead) throw new BatonError('MemberExited', `${dead} exited: ${lastWords(layout.serviceLog(dead))}`);
    answers = await withClient(
      (client) => client.services(undefined, host),
      login?.address ?? busAddress(layout, 'operator', {}),
    ).catch((error) => (hasCode(error, 'NotRunning') ? [] : Promise.reject(error)));
    return silent().length === 0;
  };
  if (await becomes(allAnswer, answerBoundMs, signal)) return answers;
  throw new BatonError('Timeout', `${silent().join(', ')} did not answer: see ${layout.path('logs')}`);
}

/** Starts NATS and the services, or those of them that are not running, and returns when all answer. */
export function startInstallation(
  layout: Layout,
  signal: AbortSignal,
  env = process.env,
): Promise<ServiceInfo[]> {
  const config = readHostConfig(layout);
  const { cacheDir, ownDirs } = hostTools(config);
  const login = findLogin(layout, env);
  const wanted = processesFor(login);
  return exclusively(layout, async () => {
    const host = hostName(layout, config, env);
    const running = ownProcesses(layout).map(({ name }) => name);
    if (!login && !running.includes('nats-server')) await startNats(layout, config, host, signal);
    const serviceEnv = {
      ...Object.fromEntries(Object.entries(env).filter(([name]) => !name.startsWith('NATS_'))),
      // The services have another working directory.
      BATON_STATE_DIR: layout.root,
      BATON_NATS_LOGIN: env.BATON_NATS_LOGIN && resolve(env.BATON_NATS_LOGIN),
      BATON_CACHE_DIR: cacheDir,
      BATON_TOOLS_PATH: ownDirs.slice(config.programDirs.length).join(':'),
    };
    for (const name of serviceNames)
      if (wanted.includes(name) && !running.includes(name))
        launch(layout, name, entryPoint('baton', 'service', name), serviceEnv);
    return awaitAnswers(layout, host, login, signal);
  });
}
