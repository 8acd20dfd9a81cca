import { entryPoint } from '../../system/own-package.ts';
import { becomes } from '../../system/time.ts';
import type { HostConfig } from '../config.ts';
import type { Layout } from '../layout.ts';
import { findProcess, register } from '../processes.ts';
import { hostRunner } from '../runner.ts';
import { RelayClient } from './client.ts';

const startBoundMs = 10_000;

/** Whether the relay answers before it dies or the bound passes. */
export async function comesUp(layout: Layout, signal: AbortSignal, boundMs = startBoundMs): Promise<boolean> {
  const relay = new RelayClient(layout.relaySocket);
  let answered = false;
  const isDecided = async (): Promise<boolean> => {
    answered = (await relay.send('list', {}).catch(() => undefined)) !== undefined;
    return answered || !findProcess(layout, 'relay');
  };
  await becomes(isDecided, boundMs, signal);
  return answered;
}

/** Starts the relay, and returns whether it has answered within the bound. */
export async function startRelay(
  { layout, config, signal }: { layout: Layout; config: HostConfig; signal: AbortSignal },
  boundMs = startBoundMs,
): Promise<boolean> {
  const [program, ...args] = entryPoint('relay');
  await hostRunner(layout, config).start(
    { program, args, env: { BATON_STATE_DIR: layout.root } },
    layout.serviceLog('relay'),
    (instance) => register(layout, 'relay', instance),
    { name: ['relay'], keeper: 'front-agent', after: [] },
  );
  return comesUp(layout, signal, boundMs);
}
