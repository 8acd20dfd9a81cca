import type { ClusterStatus } from '../../shared/contract/status.ts';
import { localLayout } from '../../shared/host/layout.ts';
import { callLocally } from '../../shared/host/local-calls.ts';
import { localRecord } from './local-record.ts';
import { progress } from './output.ts';

export function observeLocally(name: string): Promise<ClusterStatus> {
  const layout = localLayout();
  const { name: cluster } = localRecord(layout, name);
  const patience = { timeoutMs: 15_000, patienceMs: 1000, onNote: progress };
  return callLocally(layout, ['host-authority', 'observe'], { cluster }, patience);
}
