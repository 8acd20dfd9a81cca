import { type CallOptions, call } from '../../../shared/bus/call.ts';
import { type HostService, type HostVerbs, hostVerbs } from '../../../shared/contract/host.ts';
import { subjects } from '../../../shared/contract/subjects.ts';
import type { CallContext, InputOf, OutputOf, Verb } from '../../../shared/contract/verbs.ts';
import { type Limits, namingBounds } from '../../../shared/host/bounds.ts';
import type { Scheduler } from '../storage.ts';

export type HostCallOptions = CallOptions & Limits;

const brief: CallOptions = { timeoutMs: 15_000, patienceMs: 1000 };

/** Sends a command to one service of one host. */
export function askHost<Service extends HostService, Name extends keyof HostVerbs[Service] & string>(
  { bus }: Scheduler,
  host: string,
  [service, name]: [Service, Name],
  input: InputOf<HostVerbs[Service][Name] & Verb>,
  options: HostCallOptions = brief,
): Promise<OutputOf<HostVerbs[Service][Name] & Verb>> {
  const verb = hostVerbs[service][name] as HostVerbs[Service][Name] & Verb;
  return namingBounds(service, options, () =>
    call(
      bus,
      {
        subject: `${subjects.host(host, service)}.${name}`,
        replies: subjects.reply(host),
        who: `${service} on host ${host}`,
        verb,
        onHost: true,
      },
      input,
      options,
    ),
  );
}

export type Description = OutputOf<HostVerbs['slot-placer']['describe']>;

/** What a host's record says of a cluster. */
export function describeOn(
  scheduler: Scheduler,
  host: string,
  cluster: string,
  options?: CallOptions,
): Promise<Description> {
  return askHost(scheduler, host, ['slot-placer', 'describe'], { cluster }, options);
}

/** For a command that may have to fetch programs first. */
export function fetchOptions(
  { config: { bounds } }: Scheduler,
  context?: Partial<CallContext>,
): HostCallOptions {
  return {
    timeoutMs: bounds.fetch,
    bound: 'fetch',
    patienceMs: bounds.hostSilence,
    patienceBound: 'hostSilence',
    absenceMs: 1000,
    signal: context?.signal,
    onNote: context?.note,
  };
}
