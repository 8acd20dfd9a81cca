// A server uses a lease again for up to a minute, and the next store would not know it. So the bridge grants leases
// as kine does, with the time to live as their id, and takes out a real lease for each write that names one.
import type { Call } from '../../../shared/control-plane/stores/grpc.ts';
import { encode, fieldOf, fieldsIn, numberOf, withRawNumber } from '../../../shared/kube/protobuf.ts';

export function grant(request: Buffer): Buffer {
  const seconds = numberOf(request, 1);
  return encode({ 1: encode({}), 2: seconds, 3: seconds });
}

const [onSuccess, put, lease] = [2, 2, 3];

/** Gives each put among a transaction's operations a lease of the store's own. */
export async function withRealLeases(transaction: Buffer, call: Call): Promise<Buffer> {
  const parts: Buffer[] = [];
  for (const { field, value, whole } of fieldsIn(transaction)) {
    const write = field === onSuccess ? fieldOf(value, put) : undefined;
    const seconds = numberOf(write, lease);
    if (!write || !seconds) {
      parts.push(whole);
      continue;
    }
    const granted = fieldsIn(await call('Lease/LeaseGrant', encode({ 1: seconds })));
    const id = granted.find((each) => each.field === 2)?.value;
    // Of a field that occurs twice, the last counts.
    parts.push(encode({ [onSuccess]: encode({ [put]: withRawNumber(write, lease, id) }) }));
  }
  return Buffer.concat(parts);
}
