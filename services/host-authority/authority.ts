import type { HostSurvey, InstallationStatus } from '../../shared/contract/authority.ts';
import { conditionsFrom, unreadableVerdicts } from '../../shared/contract/conditions.ts';
import type { SlotName } from '../../shared/contract/fields.ts';
import type { Condition } from '../../shared/contract/status.ts';
import { readInstall, readRelease } from '../../shared/host/install-record.ts';
import { type Installation, judge } from '../../shared/host/observe/conditions.ts';
import { observeInstallation } from '../../shared/host/observe/installation.ts';
import { findRecord, recordedClusters } from '../../shared/host/record.ts';
import type { ServiceContext } from '../../shared/service/service.ts';
import { failureOf } from '../../shared/system/errors.ts';
import { timestamp } from '../../shared/system/time.ts';
import { type Foreign, observeForeign } from './foreign.ts';

export interface Assessment {
  status: InstallationStatus;
  /** Absent if the host could not be read. */
  seen?: Installation;
}

/** What is true of this host's installations, Baton's own and the foreign ones alike. */
export class Authority {
  readonly context: ServiceContext;
  readonly foreign: Foreign[];
  readonly #surveyed = new Map<string, Condition[]>();

  constructor(context: ServiceContext, foreign: Foreign[]) {
    this.context = context;
    this.foreign = foreign;
  }

  names(): string[] {
    return [...this.foreign.map(({ name }) => name), ...recordedClusters(this.context.layout).sort()];
  }

  /** `selected` counts only for a foreign installation. For a cluster of Baton's own, the record says which slot is selected. */
  async assess(
    name: string | undefined,
    selected: SlotName | undefined,
    previous: Condition[],
    signal: AbortSignal,
  ): Promise<Assessment> {
    const seen = await this.#observe(name, selected, signal).catch((error) => {
      this.context.log.error({ installation: name, err: error }, 'the host cannot be read');
      return undefined;
    });
    const conditions = conditionsFrom(seen ? judge(seen) : unreadableVerdicts(), previous, timestamp());
    const { activeSlot, frontBackend } = seen ?? {};
    return { seen, status: { activeSlot, frontBackend, message: conditions[0]?.message ?? '', conditions } };
  }

  async survey(account: string | undefined, signal: AbortSignal): Promise<HostSurvey> {
    const { layout } = this.context;
    const assessments = this.foreign.map(async ({ name }) => {
      const { status } = await this.assess(name, undefined, this.#surveyed.get(name) ?? [], signal);
      this.#surveyed.set(name, status.conditions);
      return { name, ...status };
    });
    const installations = await Promise.all(assessments);
    try {
      return { install: readInstall(layout, account), release: readRelease(layout, account), installations };
    } catch (error) {
      return { unreadable: failureOf(error), installations };
    }
  }

  async #observe(
    name: string | undefined,
    selectedSlot: SlotName | undefined,
    signal: AbortSignal,
  ): Promise<Installation> {
    const { layout, config } = this.context;
    const foreign = this.foreign.find((each) => each.name === name);
    if (foreign)
      return { ...(await observeForeign(foreign, config.bounds.leaseStale, signal)), selectedSlot };
    const record = name && this.names().includes(name) ? findRecord(layout, name) : undefined;
    return record ? observeInstallation(this.context, record, signal) : { lease: { stale: false } };
  }
}
