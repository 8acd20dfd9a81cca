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

  void persevere(scheduler, 'intake', () => runIntake(scheduler));
  void persevere(scheduler, 'watching the queues', () =>
    scheduler.queues.watch(context.signal, (cluster) => dispatcher.wake(cluster)),
  );
  serve(bus, subjects.api, apiVerbs, apiHandlers(scheduler), context.log);

  await runUntilStopped(context, bus);
  await within(dispatcher.stopped(), handBackMs);
  await bus.close();
}
