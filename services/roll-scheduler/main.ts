import { soleLoginAt } from '../../shared/bus/address.ts';
import type { Bus } from '../../shared/bus/connection.ts';
import { serveLimitedReads } from '../../shared/bus/limited-reads.ts';
import { serve } from '../../shared/bus/serve.ts';
import { watchJetStream } from '../../shared/bus/trouble.ts';
import { apiSubject, apiVerbs, longestCallMs, withClusterOf } from '../../shared/contract/api.ts';
import { subjects } from '../../shared/contract/subjects.ts';
import {
  connectService,
  runUntilStopped,
  type ServiceContext,
  serviceAddress,
} from '../../shared/service/service.ts';
import { BatonError, messageOf } from '../../shared/system/errors.ts';
import { sleep, within } from '../../shared/system/time.ts';
import { apiHandlers } from './api/handlers.ts';
import { followChannels, storedChannels } from './channel/follow.ts';
import { driveFleets } from './fleet/drive.ts';
import { keepIndex } from './hosts/census.ts';
import { keepReplicas } from './intake/catch-up.ts';
import { runIntake } from './intake/intake.ts';
import { keepCertificates } from './intake/renewal.ts';
import { Dispatcher, persevere } from './queue/dispatcher.ts';
import { keepPursuing } from './queue/pursue.ts';
import { openScheduler, type Scheduler } from './storage.ts';

const handBackMs = 3000;

/** A NATS cluster takes connections before it has elected JetStream's leaders. */
async function openWhenAvailable(context: ServiceContext, bus: Bus): Promise<Scheduler> {
  for (;;) {
    try {
      return await openScheduler(context, bus);
    } catch (error) {
      if (error instanceof BatonError && error.code !== 'JetStreamFailed') throw error;
      context.log.warn(`waiting for JetStream: ${messageOf(error)}`);
      await sleep(1000, context.signal);
    }
  }
}

export async function run(context: ServiceContext): Promise<void> {
  const meter = context.config.metrics && new (await import('./metrics.ts')).Meter(context);
  const bus = await connectService(context);
  const soleLogin = soleLoginAt(context.layout, serviceAddress(context.name, context.layout));
  const scheduler = { ...(await openWhenAvailable(context, bus)), meter, soleLogin };
  const dispatcher = new Dispatcher(scheduler);
  if (meter) {
    meter.queueDepths = () => dispatcher.depths();
    meter.channels = () => storedChannels(scheduler);
  }

  let reopening: Promise<unknown> | undefined;
  /** NATS may have come back without its streams and buckets. */
  function reopen(): Promise<unknown> {
    reopening ??= openScheduler(context, bus).finally(() => {
      reopening = undefined;
    });
    return reopening;
  }

  async function inEverySession(what: string, work: (signal: AbortSignal) => Promise<void>): Promise<void> {
    while (!context.signal.aborted) {
      await persevere(scheduler, what, async () => {
        const signal = AbortSignal.any([context.signal, bus.session]);
        await reopen();
        await work(signal);
      });
    }
  }

  void inEverySession('the census', (signal) => keepIndex(scheduler, signal));
  void inEverySession('intake', (signal) => runIntake(scheduler, signal));
  void inEverySession('watching the queues', (signal) =>
    scheduler.queues.watch(signal, (queue) => dispatcher.notice(queue)),
  );
  void inEverySession('the wanted specs', (signal) => keepPursuing(scheduler, signal));
  void inEverySession('watching the fleets', (signal) => driveFleets(scheduler, signal));
  void inEverySession('following the channels', (signal) => followChannels(scheduler, signal));
  void inEverySession('renewing certificates', (signal) => keepCertificates(scheduler, signal));
  void inEverySession('keeping the replicas', (signal) => keepReplicas(scheduler, signal));
  // All else that the log has of this is timeouts.
  watchJetStream(bus, context.signal, (words) => context.log.error(words)).catch(() => {});
  serve(bus, subjects.api, apiVerbs, apiHandlers(scheduler), context.log, {
    subjectOf: apiSubject,
    plainTimeoutMs: longestCallMs,
    plainInput: withClusterOf,
    logins: { sole: soleLogin },
    onlyFresh: true,
  });
  serveLimitedReads(bus);

  await runUntilStopped(context, bus);
  await within(dispatcher.stopped(), handBackMs);
  await bus.close();
}
