import type { ClusterRecord } from '../../../shared/host/record.ts';
import { isDiverted, recordFinder, serverOf, slotOf } from '../../../shared/host/record.ts';
import type { ServiceContext } from '../../../shared/service/service.ts';
import { messageOf } from '../../../shared/system/errors.ts';
import { Tenant } from './tenant.ts';

/** The server through which a cluster's add-ons are kept now, if there is one. k3s keeps its own. */
function serverKey(record: ClusterRecord | undefined): string | undefined {
  if (record?.state !== 'running' || record.restoring || isDiverted(record)) return undefined;
  const server = serverOf(record);
  if (!server?.ready || slotOf(record).spec.distribution !== 'kubernetes') return undefined;
  return `${server.instance.pid} ${server.startedAt}`;
}

/** Has a `Tenant` for each cluster that serves. It uses a slot's own port, and leaves that slot at the commit. */
export class AddonKeeper {
  readonly #context: ServiceContext;
  readonly #findRecord: ReturnType<typeof recordFinder>;
  readonly #looks = new Map<string, { at: number; key?: string; tenant?: Tenant }>();

  constructor(context: ServiceContext) {
    this.#context = context;
    this.#findRecord = recordFinder(context.layout);
  }

  follow(cluster: string, hasChanged: boolean): void {
    const { config, log } = this.#context;
    const last = this.#looks.get(cluster);
    const at = performance.now();
    if (last && !hasChanged && at - last.at < config.bounds.addonResync) return;
    let record: ClusterRecord | undefined;
    try {
      record = this.#findRecord(cluster);
    } catch {
      // The endpoint's keeper logs a damaged record.
    }
    const key = serverKey(record);
    if (record && last?.tenant && last.key === key) {
      last.tenant.follow(record);
      last.at = at;
      return;
    }
    last?.tenant?.stop();
    if (!record) return void this.#looks.delete(cluster);
    const look = { at, key, tenant: key ? new Tenant(this.#context, record) : undefined };
    this.#looks.set(cluster, look);
    // After a failure, the next look makes another.
    Promise.resolve()
      .then(() => look.tenant?.run())
      .catch((error) => {
        log.warn({ cluster }, `the add-ons could not be kept: ${messageOf(error)}`);
        look.tenant?.stop();
        look.tenant = undefined;
      });
  }
}
