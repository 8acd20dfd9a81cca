import { existsSync } from 'node:fs';
import { TestHost } from './host.ts';

export const missingForIpv6 = () => (existsSync('/proc/sys/net/ipv6') ? [] : ['a kernel with IPv6']);

const familyOf = (address) => (address.includes(':') ? '-6' : '-4');

/** A test host that routes between others, each on a cable and a network of its own. It has no route out. */
export class Router {
  #cables = 0;
  /** The cable to the control host, on which the router translates addresses. */
  #outside;

  static async start() {
    const router = new Router();
    router.host = await TestHost.start('router');
    await forward(router.host);
    return router;
  }

  /** Connects a host, and returns its IPv4 and its IPv6 address. The first host to be connected is the outside. */
  async connect(host, { behindNat = false, ipv6 = false } = {}) {
    const number = ++this.#cables;
    const device = `eth${number}`;
    this.#outside ??= device;
    const [v4, v6] = [`192.168.${number}.`, `fd00:192:168:${number}::`];
    await this.host.link(`${v4}1`, host, `${v4}2`, device);
    await host.run('ip', ['route', 'add', 'default', 'via', `${v4}1`]);
    // Nothing answers there. With a resolver on loopback, CoreDNS would forward queries to itself, and stop.
    await host.write('/etc/resolv.conf', `nameserver ${v4}1\n`);
    if (ipv6) {
      await this.host.run('ip', ['address', 'add', `${v6}1/64`, 'dev', device, 'nodad']);
      await host.run('ip', ['address', 'add', `${v6}2/64`, 'dev', device, 'nodad']);
      await host.run('ip', ['-6', 'route', 'add', 'default', 'via', `${v6}1`]);
    }
    if (behindNat) await this.#hide('iptables', device, `${v4}0/24`);
    if (behindNat && ipv6) await this.#hide('ip6tables', device, `${v6}/64`);
    return ipv6 ? [`${v4}2`, `${v6}2`] : [`${v4}2`];
  }

  /** The outside sees the router's address, and can open no connection to the host or to its pods. */
  async #hide(iptables, device, range) {
    const rules = [
      `-t nat -A POSTROUTING -s ${range} -o ${this.#outside} -j MASQUERADE`,
      `-A FORWARD -i ${this.#outside} -o ${device} -m conntrack ! --ctstate ESTABLISHED,RELATED -j DROP`,
    ];
    for (const rule of rules) await this.host.run(iptables, rule.split(' '));
  }

  /** Sends a range to the host with these addresses. */
  route(range, addresses) {
    const via = addresses.find((address) => familyOf(address) === familyOf(range));
    return this.host.run('ip', [familyOf(range), 'route', 'add', range, 'via', via]);
  }
}

/** Lets a host forward packets. These settings belong to the host's own network namespace. */
export const forward = (host) =>
  host.run('sh', [
    '-c',
    'cd /proc/sys/net; for file in ipv4/ip_forward ipv6/conf/all/forwarding; do [ ! -e $file ] || echo 1 >$file; done',
  ]);
