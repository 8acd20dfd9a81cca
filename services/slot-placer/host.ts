import { concealProxy, type ProxySettings, proxyIn, proxyProblem } from '../../shared/host/proxy.ts';
import { hostRunner } from '../../shared/host/runner.ts';
import { hostTools } from '../../shared/host/tools.ts';
import { RelayClient } from '../../shared/relay/client.ts';
import type { Runner } from '../../shared/runner/runner.ts';
import type { ServiceContext } from '../../shared/service.ts';
import type { ToolSettings } from '../../shared/tools/index.ts';
import { frontState } from './front.ts';
import { Ledger } from './ledger.ts';

/** What all the clusters of a host share. */
export interface Host extends Pick<ServiceContext, 'layout' | 'config' | 'log'> {
  runner: Runner;
  relay: RelayClient;
  ledger: Ledger;
  tools: ToolSettings;
  proxy: ProxySettings;
}

export function openHost({ layout, config, log }: Pick<ServiceContext, 'layout' | 'config' | 'log'>): Host {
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
