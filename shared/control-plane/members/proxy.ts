import { hostname } from 'node:os';
import { valueIn } from '../../contract/flags.ts';
import { dnsDomainOf } from '../../contract/network-rules.ts';
import { inBothCases, proxyIn } from '../../host/proxy.ts';
import { entranceOf } from '../../host/record.ts';
import { loopback } from '../../system/ports.ts';
import type { Unit } from '../../system/runner/runner.ts';
import type { Member } from './member.ts';
import type { Slot } from './slot.ts';

/**
 * Kubelets, pods and Services are dialled by addresses that nobody knows when a server starts, and Kubernetes
 * reads NO_PROXY only once. So every address is reached directly, and only names go through the proxy.
 */
const everyAddress = ['0.0.0.0/0', '::/0'];

function reachedDirectly({ front, spec }: Slot): string[] {
  return [
    // These are for programs that know no ranges.
    ...['localhost', loopback, '::1', front.advertiseAddress, front.bindAddress],
    ...everyAddress,
    ...[hostname().toLowerCase(), 'kubernetes.default', '.svc'],
    `.${dnsDomainOf(spec)}`,
    // Without the port, a name would also stand for every other service at or below it.
    ...(spec.sans ?? []).filter((name) => !name.includes(':')).map((name) => `${name}:${front.port}`),
    ...(spec.address ? [entranceOf({ front }, spec)] : []),
  ];
}

/** NO_PROXY cannot name the nodes that have yet to join, so a proxy would get such a server's `logs` and `exec`. */
function dialsKubeletsByName({ spec }: Slot): boolean {
  const types = valueIn(spec.args?.apiserver, 'kubelet-preferred-address-types');
  return types !== undefined && !/^(Internal|External)IP\b/.test(types);
}

/** The proxy variables for a member. A store calls nobody, and a member with proxy variables of its own keeps them. */
export function proxyVariables(slot: Slot, member: Member, unit: Unit): Record<string, string> {
  const { proxy, log } = slot.host;
  if (!proxy.HTTPS_PROXY && !proxy.HTTP_PROXY) return {};
  if (member.role === 'store' || member.name === 'postgres') return {};
  const own = proxyIn(unit.env ?? {});
  if (own.HTTPS_PROXY || own.HTTP_PROXY) return {};
  if (member.role === 'server' && dialsKubeletsByName(slot)) {
    log.warn(
      { cluster: slot.record.name },
      `${member.name} is not told of the proxy, since it dials kubelets by name: put InternalIP first in --kubelet-preferred-address-types`,
    );
    return {};
  }
  const named = [proxy.NO_PROXY, own.NO_PROXY].flatMap((list) => list?.match(/[^\s,]+/g) ?? []);
  // Some programs know the wildcard only when it stands alone.
  const direct = named.includes('*') ? ['*'] : new Set([...named, ...reachedDirectly(slot)]);
  return inBothCases({ ...proxy, NO_PROXY: [...direct].join() });
}
