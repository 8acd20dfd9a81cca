// While a cluster's store is changed, its server reaches the store through a bridge, which can hold every call.
// The bridge's own code is in services/slot-placer/bridge/.
import type { Programs } from '../../host/record.ts';
import { entryPoint } from '../../system/own-package.ts';
import { acceptsConnections, loopback } from '../../system/ports.ts';
import type { Member } from '../members/member.ts';
import { readProgram } from '../members/programs.ts';
import type { Slot } from '../members/slot.ts';
import { withStore } from './grpc.ts';
import { storeServerTls } from './tls.ts';

const name = 'store-bridge';

export const bridge: Member = {
  name,
  role: 'store',
  listens: true,
  ports: [name],
  async prepare(slot) {
    const { ca, identity } = await storeServerTls(slot);
    const [, script] = entryPoint('bridge');
    return {
      program: slot.program(name).path,
      args: [script, slot.record.name, slot.name, String(slot.port(name)), ca, identity],
      env: { BATON_STATE_DIR: slot.host.layout.root },
    };
  },
  gate: {
    probe: async ({ slot }) =>
      (await acceptsConnections(slot.port(name))) ? undefined : 'it is not listening',
  },
};

export async function bridgePrograms(): Promise<Programs> {
  return { [name]: await readProgram(process.execPath, () => process.version) };
}

/**
 * `Hold` is answered once no call of the server's is under way at the store. `Release` is answered once the calls go
 * to the store that the record names.
 */
export async function tellBridge(slot: Slot, order: 'Hold' | 'Release', signal?: AbortSignal): Promise<void> {
  await withStore(slot, `https://${loopback}:${slot.port(name)}`, (call) =>
    call(`Bridge/${order}`, undefined, signal),
  );
}
