import { createServer } from 'node:http';
import { prometheusContentType } from 'prom-client';
import manifest from '../../package.json' with { type: 'json' };
import { serviceNames } from '../contract/subjects.ts';
import { messageOf } from '../system/errors.ts';
import { unlessAborted } from '../system/time.ts';
import { Scrape } from './scrape.ts';
import type { ServiceContext } from './service.ts';

const rebindMs = 10_000;
const mostConnections = 64;

async function measure(context: ServiceContext, observe: (scrape: Scrape) => Promise<void>): Promise<string> {
  const scrape = new Scrape(context);
  const { name: service, host } = context;
  const { user, system } = process.cpuUsage();
  scrape
    .gauge(
      'baton_service_ready',
      '1 if the service is connected to NATS and takes commands.',
      'service',
      'host',
      'version',
    )
    .set({ service, host, version: manifest.version }, context.isReady?.() ? 1 : 0);
  scrape.counter('process_cpu_seconds_total', 'User and system CPU time.').inc((user + system) / 1e6);
  scrape.gauge('process_resident_memory_bytes', 'Resident memory.').set(process.memoryUsage.rss());
  await observe(scrape);
  return scrape.registry.metrics();
}

/** Serves /metrics, /healthz and /readyz. If the port cannot be bound, the service goes on, since its clusters matter more. */
export function serveMetrics(context: ServiceContext, observe: (scrape: Scrape) => Promise<void>): void {
  const { name, config, log, signal } = context;
  if (!config.metrics) return;
  const where = { host: config.metrics.bindAddress, port: config.metrics.port + serviceNames.indexOf(name) };
  // Scrapes that overlap share one look, so that no number of them can load the clusters.
  let measuring: Promise<string> | undefined;

  async function answer(path: string | undefined): Promise<[status: number, body: string]> {
    if (path === '/healthz') return [200, 'ok\n'];
    if (path === '/readyz') return context.isReady?.() ? [200, 'ok\n'] : [503, 'not connected to NATS\n'];
    if (path !== '/metrics') return [404, 'try /metrics, /healthz or /readyz\n'];
    measuring ??= measure(context, observe).finally(() => {
      measuring = undefined;
    });
    try {
      return [200, await unlessAborted(measuring, signal)];
    } catch (error) {
      log.warn(`the metrics could not be read: ${messageOf(error)}`);
      return [500, `the metrics could not be read: see ${name}'s log\n`];
    }
  }

  const server = createServer({ requestTimeout: 10_000 }, async (request, response) => {
    const [status, body] = await answer(request.url?.split('?')[0]);
    response.writeHead(status, { 'content-type': prometheusContentType }).end(body);
  });
  server.maxConnections = mostConnections;
  server.on('error', (error) => {
    log.error(`metrics cannot be served at ${where.host}:${where.port}: ${messageOf(error)}`);
    setTimeout(() => server.listening || signal.aborted || server.listen(where), rebindMs).unref();
  });
  signal.addEventListener('abort', () => server.close());
  server.listen(where);
}
