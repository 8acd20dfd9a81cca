// Baton's real services as simulated processes, started again when they die.
import { run as frontAgent } from '../../services/front-agent/main.ts';
import { run as scheduler } from '../../services/roll-scheduler/main.ts';
import { run as slotPlacer } from '../../services/slot-placer/main.ts';
import { run as tenantWatcher } from '../../services/tenant-watcher/main.ts';
import { hostConfig } from '../../shared/host/config.ts';
import { createLogger } from '../../shared/system/log.ts';
import { layout } from './world/host.ts';
import { later, note, Process, world } from './world/kernel.ts';

const mains = {
  'roll-scheduler': scheduler,
  'slot-placer': slotPlacer,
  'front-agent': frontAgent,
  'tenant-watcher': tenantWatcher,
};
export const hostServices = Object.keys(mains).slice(1);

/** In the proportions of the defaults, and short enough for a fault to outlast each. */
export const config = hostConfig.parse({
  bounds: {
    wait: '30s',
    idle: '6s',
    watch: '300ms',
    hostSilence: '6s',
    switch: '3s',
    takeover: '2s',
    pause: '15s',
    fetch: '20s',
    backup: '20s',
    gate: '5s',
    stop: '4s',
    stopUnanswering: '1s',
    drain: '1s',
    finishAlone: '6s',
    undoAlone: '12s',
  },
});

export function keepService(name, host = world.host) {
  if (host.isOff) return void host.onBoot.push(() => keepService(name, host));
  const service = new Process(name, name === 'roll-scheduler' ? undefined : host);
  if (!service.host && world.random.chance(0.2))
    service.clockOffsetMs = world.random.between(-20_000, 20_000);
  service.onDeath.push(() => later(service.downMs ?? 500, world.nature, () => keepService(name, host)));
  later(world.random.between(0, 30), service, () => {
    const context = {
      name,
      host: host.name,
      layout,
      config,
      log: createLogger(),
      signal: new AbortController().signal,
    };
    mains[name](context).catch((error) => {
      note(() => `exits: ${error.message}`);
      service.kill();
    });
  });
}
