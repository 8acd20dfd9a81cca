import { serve } from '../../shared/bus/serve.ts';
import { apiVerbs } from '../../shared/contract/api.ts';
import { subjects } from '../../shared/contract/subjects.ts';
import { connectService, runUntilStopped, type ServiceContext } from '../../shared/service.ts';
import { within } from '../../shared/time.ts';
import { apiHandlers } from './api/handlers.ts';
import { Dispatcher, persevere } from './dispatcher.ts';
import { runIntake } from './intake.ts';
import { openScheduler } from './storage.ts';

const handBackMs = 3000;

export async function run(context: ServiceContext): Promise<void> {
  const bus = await connectService(context);
  const scheduler = await openScheduler(context, bus);
  const dispatcher = new Dispatcher(scheduler);

  async function inEverySession(what: string, work: (signal: AbortSignal) => Promise<void>): Promise<void> {
    while (!context.signal.aborted) {
      await persevere(scheduler, what, async () => {
        const signal = AbortSignal.any([context.signal, bus.session]);
        // NATS may have come back without its streams and buckets.
        await openScheduler(context, bus);
        await work(signal);
      });
    }
  }

  void inEverySession('intake', (signal) => runIntake(scheduler, signal));
  void inEverySession('watching the queues', (signal) =>
    scheduler.queues.watch(signal, (cluster) => dispatcher.wake(cluster)),
  );
  serve(bus, subjects.api, apiVerbs, apiHandlers(scheduler), context.log);

  await runUntilStopped(context, bus);
  await within(dispatcher.stopped(), handBackMs);
  await bus.close();
}
