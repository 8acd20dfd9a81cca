import * as z from 'zod';
import { formatDuration } from '../contract/duration.ts';
import { withBound } from '../host/bounds.ts';
import { BatonError } from '../system/errors.ts';
import { bindProblem, canBind, findFreePort } from '../system/ports.ts';
import { Serial } from '../system/serial.ts';
import { readStored, writeStored } from '../system/stored.ts';
import { within } from '../system/time.ts';

const reservation = z.object({ cluster: z.string(), purpose: z.string(), port: z.number() });
type Reservation = z.infer<typeof reservation>;
const stored = z.object({ holds: z.array(reservation) });

const isFrontOf = (cluster: string, held: Reservation): boolean =>
  held.cluster === cluster && held.purpose === 'front';

export type FrontState = 'usable' | 'missing' | 'being deleted' | 'failed' | 'stopped';

/** Every port that a cluster on this host has reserved, in use or not, so that no two ever get the same. */
export class Ledger {
  readonly #path: string;
  readonly #boundMs: number;
  readonly #frontState: (cluster: string) => Promise<FrontState>;
  readonly #serial = new Serial();

  constructor(path: string, boundMs: number, frontState: (cluster: string) => Promise<FrontState>) {
    this.#path = path;
    this.#boundMs = boundMs;
    this.#frontState = frontState;
  }

  /** The port for a purpose: the same on every call. */
  reserve(cluster: string, purpose: string): Promise<number> {
    return this.#whileUsable(cluster, () => this.#reserve(cluster, purpose, async () => true));
  }

  /** As `reserve`, for a member about to start: a port that something else has taken is replaced. */
  async lease(cluster: string, purpose: string): Promise<{ port: number; was?: number }> {
    const reserved = await this.reserve(cluster, purpose);
    const port = await this.#whileUsable(cluster, () => this.#reserve(cluster, purpose, canBind));
    return port === reserved ? { port } : { port, was: reserved };
  }

  /** A new cluster's front port: the one its file names, or a free one. An `inherited` port is still bound by the adopted server. */
  async frontPort(
    cluster: string,
    address: string,
    wanted: number | undefined,
    inherited = false,
  ): Promise<number> {
    const others = this.#read().filter((each) => each.cluster !== cluster);
    const owner = others.find(({ port }) => port === wanted);
    if (owner) throw new BatonError('PortTaken', `port ${wanted} is held by cluster ${owner.cluster}`);
    const port = wanted ?? (await findFreePort((each) => others.some((other) => other.port === each)));
    const problem = await bindProblem(port, address);
    if (problem && !(inherited && problem === 'EADDRINUSE')) {
      throw new BatonError(
        'PortTaken',
        `cannot listen on ${address}:${port}: it is in use, privileged, or not this host's address`,
      );
    }
    return port;
  }

  /** Reserves the port that `frontPort` gives. */
  reserveFront(
    cluster: string,
    address: string,
    wanted: number | undefined,
    inherited = false,
  ): Promise<number> {
    return this.#serial.run('', async () => {
      const others = this.#read().filter((each) => each.cluster !== cluster);
      const port = await this.frontPort(cluster, address, wanted, inherited);
      this.#write([...others, { cluster, purpose: 'front', port }]);
      return port;
    });
  }

  /** Gives these purposes the ports that the cluster's members already have under other purposes. */
  assign(cluster: string, ports: [purpose: string, port: number][]): Promise<void> {
    const isReplaced = (each: Reservation): boolean =>
      each.cluster === cluster &&
      ports.some(([purpose, port]) => each.purpose === purpose || each.port === port);
    return this.#serial.run('', async () =>
      this.#write([
        ...this.#read().filter((each) => !isReplaced(each)),
        ...ports.map(([purpose, port]) => ({ cluster, purpose, port })),
      ]),
    );
  }

  /** Throws if the port is held for anything but a front of this cluster. */
  requireUnheld(cluster: string, port: number): void {
    const owner = this.#read().find((each) => each.port === port && !isFrontOf(cluster, each));
    if (owner) throw new BatonError('PortTaken', `port ${port} is held by cluster ${owner.cluster}`);
  }

  /** Holds these ports for the cluster's fronts, and gives up any other that was held for them. */
  holdFronts(cluster: string, ports: number[]): Promise<void> {
    return this.#serial.run('', async () => {
      for (const port of ports) this.requireUnheld(cluster, port);
      const holds = [...new Set(ports)].map((port) => ({ cluster, purpose: 'front', port }));
      this.#write([...this.#read().filter((each) => !isFrontOf(cluster, each)), ...holds]);
    });
  }

  /** Gives up the cluster's port for one purpose, or else all its ports. */
  release(cluster: string, purpose?: string): Promise<void> {
    const stays = (each: Reservation): boolean =>
      each.cluster !== cluster || each.purpose !== (purpose ?? each.purpose);
    return this.#serial.run('', async () => this.#write(this.#read().filter(stays)));
  }

  async #whileUsable(cluster: string, reserve: () => Promise<number>): Promise<number> {
    const attempt = async (): Promise<number> => {
      const state = await this.#frontState(cluster);
      if (state !== 'usable')
        throw new BatonError('FrontUnavailable', `no port can be held: the front of ${cluster} is ${state}`);
      return this.#serial.run('', reserve);
    };
    const port = await within(attempt(), this.#boundMs);
    if (port === undefined)
      throw new BatonError(
        'Timeout',
        withBound(`no port was held within ${formatDuration(this.#boundMs)}`, 'portHold'),
      );
    return port;
  }

  async #reserve(
    cluster: string,
    purpose: string,
    keep: (port: number) => Promise<boolean>,
  ): Promise<number> {
    const all = this.#read();
    const known = all.find((each) => each.cluster === cluster && each.purpose === purpose);
    if (known && (await keep(known.port))) return known.port;
    const port = await findFreePort((candidate) => all.some((each) => each.port === candidate));
    this.#write([...all.filter((each) => each !== known), { cluster, purpose, port }]);
    return port;
  }

  #read(): Reservation[] {
    return readStored(this.#path, stored.parse)?.holds ?? [];
  }

  #write(all: Reservation[]): void {
    writeStored(this.#path, { holds: all });
  }
}
