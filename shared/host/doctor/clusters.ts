import type { Layout } from '../layout.ts';
import { judge } from '../observe/conditions.ts';
import { observeInstallation } from '../observe/installation.ts';
import { type ClusterRecord, liveRecords } from '../record.ts';
import { configOrDefaults } from '../supervisor/config.ts';
import { ok, problem, type Verdict } from './finding.ts';

const lookMs = 30_000;

/** Observes each cluster as host-authority does, so this check needs neither that service nor NATS. */
export async function clusters(layout: Layout): Promise<Verdict> {
  // A mistake in the config is a finding of its own.
  const observer = { layout, config: configOrDefaults(layout, () => {}) };
  const faultsOf = async (record: ClusterRecord): Promise<string[]> => {
    const seen = await observeInstallation(observer, record, AbortSignal.timeout(lookMs));
    const { unresponsive = [] } = seen;
    // A roll's front follows its record a moment later.
    const [ready] = judge(seen.record.roll ? { ...seen, selectedSlot: undefined } : seen);
    const faults = unresponsive.length > 0 || ready?.status === 'True' ? unresponsive : [ready?.message];
    return [...faults, ...(record.backups?.problem ? [record.backups.problem] : [])].map(
      (fault) => `${record.name}: ${fault}`,
    );
  };
  const running = liveRecords(layout).filter(({ state }) => state === 'running');
  const faults = (await Promise.all(running.map(faultsOf))).flat();
  return faults.length > 0
    ? problem(faults.join('; '), 'run `baton up`; if that does not mend it, read `baton logs NAME`')
    : ok(`each cluster answers (${running.length} on this host)`);
}
