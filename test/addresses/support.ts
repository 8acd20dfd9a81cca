import { once } from 'node:events';
import { connect } from 'node:net';
import { Api, using } from '../../shared/kube/api.ts';
import { readEndpoints } from '../../shared/kube/objects.ts';
import { unnoticedBy } from '../support/cluster.ts';

/** 'open', or the code with which the connection is refused. */
export async function knock(host, port) {
  const socket = connect({ host, port });
  return once(socket, 'connect')
    .then(
      () => 'open',
      ({ code }) => code,
    )
    .finally(() => socket.destroy());
}

/** The `kubernetes` endpoint, read through an address that the server's certificate must name. */
export const endpointVia = (baton, cluster, at = {}) =>
  using(new Api({ ...baton.endpoint(cluster), ...at }), readEndpoints);

/** Does `work` under the standard load at one address of the front, none of whose clients may notice. */
export const unnoticedAt = (baton, cluster, at, work) =>
  unnoticedBy({ ...baton.endpoint(cluster), ...at }, work);
