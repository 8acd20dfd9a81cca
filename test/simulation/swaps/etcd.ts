// Put in place of the connection to etcd. Baton's own code for its etcd, and for the members, runs above it.
import { callEtcd } from '../world/etcd.ts';
import { portOf } from '../world/host.ts';
import { current, effect, here, world } from '../world/kernel.ts';

const isChange = (method) => /Txn|Member(Add|Update|Promote|Remove)|MoveLeader/.test(method);

export async function withStore(_, url, use) {
  const [etcd, caller] = [here().reach(portOf(url.replace('https://', ''))), current];
  if (etcd?.name !== 'etcd') throw new Error(`connect ECONNREFUSED ${url}`);
  return use(async (method, request) => {
    if (isChange(method)) effect(`calls ${method}`);
    const answer = await callEtcd(etcd, method, request);
    if (method === 'KV/Range') world.guarantees.read(caller, request);
    return answer;
  });
}
