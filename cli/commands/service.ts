import { Argument, Option } from 'commander';
import { type ServiceName, serviceNames } from '../../shared/contract/subjects.ts';
import { readHostConfig } from '../../shared/host/config.ts';
import type { Layout } from '../../shared/host/layout.ts';
import { hostName } from '../../shared/host/name.ts';
import { keepNatsWell } from '../../shared/host/supervisor/nats-health.ts';
import { ownLayout } from '../../shared/host/supervisor/owner.ts';
import { openService, serviceAddress } from '../../shared/service/service.ts';
import { untilInterrupted } from '../../shared/system/caller.ts';
import { BatonError, failureOf } from '../../shared/system/errors.ts';
import { prepareToCompute } from '../../shared/system/heap.ts';
import { becomes } from '../../shared/system/time.ts';
import { loadService } from '../services.ts';
import type { Verb } from '../terminal/verb.ts';

const probeMs = 2000;

/** For a health check: throws unless the service answers on NATS. */
async function probe(name: ServiceName, layout: Layout): Promise<void> {
  const host = hostName(layout, readHostConfig(layout));
  // A service that runs has no use for the client and its schemas.
  const { withClient } = await import('../../shared/client/with-client.ts');
  await withClient(
    async (client) => {
      const answers = async (): Promise<boolean> =>
        (await client.services(undefined, host)).some((each) => each.name === name);
      if (!(await becomes(answers, probeMs)))
        throw new BatonError('NotRunning', `${name} does not answer for ${host}`);
    },
    serviceAddress(name, layout),
  );
}

async function run(name: ServiceName, options: { probe?: boolean }): Promise<void> {
  if (options.probe) return probe(name, await ownLayout());
  const signal = untilInterrupted();
  try {
    const context = await openService(name, await ownLayout(), signal);
    // systemd notices only a process that has exited, so host-authority watches for a NATS that hangs.
    if (name === 'host-authority') void keepNatsWell(context.layout, 'systemd', context.log, signal);
    const service = await loadService[name]();
    // It may drive thousands of rolls.
    if (name === 'roll-scheduler') prepareToCompute();
    await service.run(context);
  } catch (error) {
    if (signal.aborted) return;
    const { code, message } = failureOf(error);
    throw new BatonError(code, message.startsWith(name) ? message : `${name}: ${message}`, { cause: error });
  }
}

export const verb: Verb = {
  summary: 'run one service in the foreground',
  description: "Runs one of Baton's services in the foreground, as an init system or a container needs it.",
  arguments: [new Argument('<name>', 'The service.').choices(serviceNames)],
  flags: [
    new Option(
      '--probe',
      'Do not run the service. Only ask whether it answers on NATS, and exit with 0 if it does.',
    ),
  ],
  examples: ['roll-scheduler', 'slot-placer --probe'],
  run,
};
