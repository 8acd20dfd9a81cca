// Runs one seed of the scenario for one host, or of that for several.
import * as onSeveralHosts from './replicas/scenario.ts';
import * as onOneHost from './scenario.ts';
import { begin, run, world } from './world/kernel.ts';
import { NatsServer } from './world/nats-server.ts';
import { Network } from './world/network.ts';

function describe({ id, outcome, action, legs, soak, pausedForSeconds }) {
  if (world.hosts) return `${outcome} (${action ?? id.replace(/-.*/, '')})`;
  if (id.endsWith('-rekey')) return `${outcome} (rekey)`;
  if (legs?.[0].bridged) return `${outcome} (store)`;
  const how = action ?? (soak ? 'soak' : legs ? 'several minors' : pausedForSeconds !== undefined && 'pause');
  return how ? `${outcome} (${how})` : outcome;
}

/** With `trace`, each thing that happens is passed to it as a line. */
export async function simulate(seed, hosts, trace = undefined) {
  const { populate, script } = hosts > 1 ? onSeveralHosts : onOneHost;
  begin(seed, trace);
  Object.assign(world, { nats: new NatsServer(), network: new Network() });
  populate(hosts);
  const faults = {};
  await run(() => script(faults));
  const { violation, steps, now, network, guarantees } = world;
  return {
    seed,
    violation,
    steps,
    virtualMs: now,
    faults,
    mishaps: network.mishaps,
    races: guarantees.availability?.races,
    outcomes: guarantees.reports().map(describe),
  };
}
