import { type Api, isStatus } from '../../shared/kube/api.ts';
import { type Lease, paths } from '../../shared/kube/objects.ts';
import { timestamp } from '../../shared/system/time.ts';
import { replace } from './endpoint-objects.ts';
import { endpointLease } from './replicas.ts';

const leaseSeconds = 3;
const briefly = { timeoutMs: 2000 };

/** A lease's times have six decimals. */
const now = (): string => timestamp().replace('Z', '000Z');

/** One replica's part in choosing who writes the `kubernetes` endpoint. No host trusts another's clock. */
export class Election {
  readonly #host: string;
  readonly #clock: () => number;
  #lease: Lease | undefined;
  /** When this replica first saw the lease as it is now. */
  #seenAt = 0;

  constructor(host: string, clock = (): number => performance.now()) {
    this.#host = host;
    this.#clock = clock;
  }

  /** Whether this replica held the lease when it last looked. */
  get isHolder(): boolean {
    return this.#lease?.spec?.holderIdentity === this.#host;
  }

  /** Reads the lease, and returns whether it is this replica's, free or expired. */
  async isOpen(api: Api): Promise<boolean> {
    const lease = await api.find<Lease>(`${paths.leases}/${endpointLease}`, briefly);
    if (lease?.metadata?.resourceVersion !== this.#lease?.metadata?.resourceVersion)
      this.#seenAt = this.#clock();
    this.#lease = lease;
    return (
      this.isHolder || !lease?.spec?.holderIdentity || this.#clock() - this.#seenAt >= leaseSeconds * 1000
    );
  }

  /** After `isOpen`: takes or renews the lease. Returns false if another replica was quicker. */
  claim(api: Api): Promise<boolean> {
    const acquireTime = this.isHolder ? this.#lease?.spec?.acquireTime : now();
    return this.#write(api, { holderIdentity: this.#host, acquireTime, renewTime: now() });
  }

  /** Frees the lease, so that the next holder need not wait for it to expire. It tries only once. */
  async resign(api: Api): Promise<void> {
    try {
      if (this.isHolder) await this.#write(api, { holderIdentity: '' });
    } finally {
      this.#lease = undefined;
    }
  }

  async #write(api: Api, spec: Lease['spec']): Promise<boolean> {
    const lease = {
      metadata: { name: endpointLease },
      spec: { ...spec, leaseDurationSeconds: leaseSeconds },
    };
    try {
      this.#lease = await replace<Lease>(api, paths.leases, this.#lease, lease, briefly);
      return true;
    } catch (error) {
      if (isStatus(error, 409)) return false;
      throw error;
    }
  }
}
