import { once } from 'node:events';
import { type AddressInfo, createServer, type Server, type Socket } from 'node:net';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { anyAddress, type Binding, covers, nameOf } from '../../../shared/host/relay/binding.ts';
import { hostAddresses } from '../../../shared/system/addresses.ts';
import { messageOf } from '../../../shared/system/errors.ts';
import { loopback } from '../../../shared/system/ports.ts';
import { Serial } from '../../../shared/system/serial.ts';
import { acceptLending } from './sockets.ts';

const backlog = 4096;
/** How long no client must have connected, before one socket is exchanged for another on the same port. */
const lullMs = 2000;

type Listener = Binding & { server: Server };

const isAmong = (all: Binding[], one: Binding): boolean => all.some((each) => nameOf(each) === nameOf(one));

const clash = (one: Binding, other: Binding): boolean =>
  one.port === other.port && (one.address === anyAddress) !== (other.address === anyAddress);

/** The fewest sockets that cover the bindings. */
const socketsFor = (wanted: Binding[]): Binding[] =>
  wanted.filter((one) => one.address === anyAddress || !wanted.some((other) => clash(one, other)));

/**
 * A route's listening sockets.
 *
 * Linux lets no socket listen on a port of all addresses while another listens on that port of one address, and a
 * client that connects between the close and the bind is refused. So such an exchange waits for a lull. Until then, a
 * socket that is too wide stays and the route turns the other addresses' clients away, and a socket that is too narrow
 * is joined by one for each of the host's other addresses.
 */
export class Listeners {
  readonly #accept: (client: Socket) => void;
  readonly #serial = new Serial();
  #open: Listener[] = [];
  #failures: (Binding & { message: string })[] = [];
  /** A predecessor has closed its copies of the sockets long before the first lull. */
  #acceptedAt = performance.now();
  /** The exchange that has failed. To try it again and again would only make gaps. */
  #failedExchange: string | undefined;

  constructor(accept: (client: Socket) => void) {
    this.#accept = accept;
  }

  get open(): readonly Listener[] {
    return this.#open;
  }

  /** Why clients cannot connect there, if they cannot. */
  failureAt(wanted: Binding): string | undefined {
    if (covers(this.#open, wanted)) return undefined;
    return this.#failures.find((each) => covers([each], wanted) || covers([wanted], each))?.message;
  }

  /** Whether `fit` would have nothing to do. */
  fits(bindings: Binding[]): boolean {
    const wanted = socketsFor(bindings);
    return wanted.length === this.#open.length && wanted.every((each) => isAmong(this.#open, each));
  }

  /** Takes over a socket that another relay has bound. */
  inherit(server: Server): Promise<void> {
    return this.#serial.run('', () => this.#listen(server));
  }

  /** Opens and closes sockets to fit the bindings. A binding that fails shows in `failureAt`. */
  fit(bindings: () => Binding[]): Promise<void> {
    return this.#serial.run('', async () => {
      const wanted = socketsFor(bindings());
      const surplus = this.#open.filter((each) => !isAmong(wanted, each));
      const inTheWay = surplus.filter((each) => wanted.some((one) => clash(one, each)));
      const blocked = wanted.filter((one) => inTheWay.some((each) => clash(one, each)));
      this.close(surplus.filter((each) => !inTheWay.includes(each)));
      if (blocked.length === 0) this.#failedExchange = undefined;
      else if (await this.#exchange(inTheWay, blocked)) inTheWay.length = 0;

      this.#failures = [];
      const standIns = ({ address, port }: Binding): Binding[] =>
        address === anyAddress ? [loopback, ...hostAddresses()].map((each) => ({ address: each, port })) : [];
      for (const one of wanted.flatMap((each) =>
        inTheWay.some((other) => clash(each, other)) ? standIns(each) : each,
      ))
        if (!isAmong(this.#open, one)) await this.#bind(one);
    });
  }

  close(leaving = this.#open): void {
    for (const { server } of leaving) server.close();
    this.#open = this.#open.filter((each) => !leaving.includes(each));
  }

  /** Returns whether it has exchanged the sockets. */
  async #exchange(old: Listener[], wanted: Binding[]): Promise<boolean> {
    const name = wanted.map(nameOf).join();
    const isLull = (): boolean => performance.now() - this.#acceptedAt >= lullMs;
    if (name === this.#failedExchange || !isLull()) return false;
    // A close resets the connections in the backlog, and right after Node's poll there are none.
    await nextTurn();
    if (!isLull()) return false;
    // Node binds a tick after the call. To call it first leaves the least work between the close and the bind.
    const binding = Promise.all(wanted.map((each) => this.#bind(each)));
    this.close(old);
    if ((await binding).every(Boolean)) return true;
    this.#failedExchange = name;
    this.close(this.#open.filter((each) => isAmong(wanted, each)));
    await Promise.all(old.map((each) => this.#bind(each)));
    return false;
  }

  /** Returns whether it listens. */
  #bind({ address, port }: Binding): Promise<boolean> {
    return this.#listen({ host: address, port }).then(
      () => true,
      (error) => {
        this.#failures.push({ address, port, message: messageOf(error) });
        return false;
      },
    );
  }

  async #listen(at: Server | { host: string; port: number }): Promise<void> {
    const server = createServer().on('listening', () =>
      acceptLending(server, (client) => {
        this.#acceptedAt = performance.now();
        this.#accept(client);
      }),
    );
    await once(server.listen(at, backlog), 'listening');
    const { address, port } = server.address() as AddressInfo;
    this.#open.push({ address, port, server });
  }
}
