import { followRecords } from '../../shared/host/follow.ts';
import { recordedClusters } from '../../shared/host/record.ts';
import { RelayClient } from '../../shared/host/relay/client.ts';
import { type ServiceContext, serveHost } from '../../shared/service/service.ts';
import { messageOf } from '../../shared/system/errors.ts';
import { nextBeat } from '../../shared/system/time.ts';
import { Fronts } from './fronts.ts';
import { keepRelay } from './keeper.ts';
import { watchForHangs } from './life.ts';
import { switchFront } from './switch.ts';
import { Terminators } from './terminators.ts';

/** A front whose record has not changed is looked at again this soon if it was not in order, and otherwise seldom. */
const retryMs = 5000;
const resyncMs = 60_000;

export async function run(context: ServiceContext): Promise<void> {
  const { layout, log, signal } = context;
  const relay = new RelayClient(layout.relaySocket);
  const fronts = new Fronts(layout, relay, new Terminators(context, (cluster) => converge(cluster)));
  const inOrderAt = new Map<string, number>();
  const converge = (cluster: string): void => {
    inOrderAt.delete(cluster);
    fronts.converge(cluster).then(
      (serves) => serves && inOrderAt.set(cluster, performance.now()),
      (error) => {
        inOrderAt.delete(cluster);
        log.warn({ cluster }, `the front is not in order: ${messageOf(error)}`);
      },
    );
  };

  const convergeAll = async (): Promise<void> => {
    const routed = await fronts.routed().catch(() => []);
    new Set([...recordedClusters(layout), ...routed]).forEach(converge);
  };

  watchForHangs(context);
  await keepRelay(context, convergeAll);
  void convergeAll();
  followRecords(layout, retryMs, signal, (cluster, changed) => {
    if (
      changed ||
      performance.now() >= nextBeat(inOrderAt.get(cluster) ?? Number.NEGATIVE_INFINITY, resyncMs)
    )
      converge(cluster);
  });
  if (context.config.metrics) (await import('./metrics.ts')).exposeMetrics(context, relay);
  await serveHost(context, 'front-agent', {
    switch: (permit, call) => switchFront(layout, relay, fronts, permit, call.signal),
  });
}
