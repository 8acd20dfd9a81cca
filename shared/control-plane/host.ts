import type { HostConfig } from '../host/config.ts';
import type { Layout } from '../host/layout.ts';
import { concealProxy, type ProxySettings, proxyIn, proxyProblem } from '../host/proxy.ts';
import { findRecord } from '../host/record.ts';
import { RelayClient } from '../host/relay/client.ts';
import { totalFailure } from '../host/relay/protocol.ts';
import { hostRunner } from '../host/runner.ts';
import { hostTools } from '../host/tools.ts';
import type { Logger } from '../system/log.ts';
import type { Runner } from '../system/runner/runner.ts';
import type { ToolSettings } from '../tools/index.ts';
import { type FrontState, Ledger } from './ledger.ts';

/** What all the clusters of a host share. */
export interface Host {
  layout: Layout;
  config: HostConfig;
  log: Logger;
  runner: Runner;
  relay: RelayClient;
  ledger: Ledger;
  tools: ToolSettings;
  proxy: ProxySettings;
}

async function frontState(layout: Layout, relay: RelayClient, cluster: string): Promise<FrontState> {
  const { state, storeOpen } = findRecord(layout, cluster) ?? {};
  if (!state) return 'missing';
  if (state === 'deleting') return 'being deleted';
  if (state === 'stopped' && !storeOpen) return 'stopped';
  // The store starts before the front, so a front that is not open yet is no obstacle.
  const front = await relay.find(cluster).catch(() => undefined);
  return front && totalFailure(front) ? 'failed' : 'usable';
}

export function openHost({ layout, config, log }: Pick<Host, 'layout' | 'config' | 'log'>): Host {
  const relay = new RelayClient(layout.relaySocket);
  const proxy = proxyIn(process.env);
  concealProxy(proxy);
  // The clusters must start all the same.
  const problem = proxyProblem(proxy);
  if (problem) log.error(problem);
  return {
    proxy,
    layout,
    config,
    log,
    relay,
    runner: hostRunner(layout, config),
    ledger: new Ledger(layout.path('ports.json'), config.bounds.portHold, (cluster) =>
      frontState(layout, relay, cluster),
    ),
    tools: hostTools(config),
  };
}
