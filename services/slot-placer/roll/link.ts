import { type LinkName, linksOf } from '../../../shared/contract/cluster.ts';
import { otherSlot } from '../../../shared/contract/fields.ts';
import type { Findings } from '../../../shared/contract/report.ts';
import type { RollRequest } from '../../../shared/contract/request.ts';
import type { CallContext } from '../../../shared/contract/verbs.ts';
import { listener, listenerAddress } from '../../../shared/control-plane/addons/links/listener.ts';
import { allowedProgram } from '../../../shared/control-plane/allowed.ts';
import { readProgram } from '../../../shared/control-plane/members/programs.ts';
import { Slot } from '../../../shared/control-plane/members/slot.ts';
import { ensureMember } from '../../../shared/control-plane/members/start.ts';
import { linkSlotOf, listenerName, type Program, slotOf, ticketOf } from '../../../shared/host/record.ts';
import { BatonError, failureOf } from '../../../shared/system/errors.ts';
import { timestamp } from '../../../shared/system/time.ts';
import { programVersion } from '../../../shared/tools/index.ts';
import type { Cluster } from '../lifecycle/cluster.ts';
import { stopStrays } from '../upkeep/strays.ts';
import { endRoll } from './end.ts';

function linkNamed({ name, record }: Cluster, service: string | undefined): LinkName {
  const links = linksOf(slotOf(record).spec);
  const [found, second] = links.filter((each) => each === (service ?? each));
  if (found && !second) return found;
  if (links.length === 0)
    throw new BatonError(
      'UnknownLink',
      `cluster ${name} has no links${service ? `, so none named "${service}"` : ''}`,
    );
  throw new BatonError(
    'UnknownLink',
    `${service === undefined ? 'service must name a link' : `there is no link "${service}"`}: cluster ${name} has ${links.join(' and ')}`,
  );
}

async function programFor(
  slot: Slot,
  present: Program,
  path: string | undefined,
  signal: AbortSignal,
): Promise<Program> {
  // An older dumbpipe has no --version.
  return readProgram(path ? allowedProgram(slot.host, path) : present.path, (real) =>
    programVersion(real, signal).catch(() => 'unknown'),
  );
}

/**
 * Starts a link's other listener, and stops the old one. A single write both commits the roll and
 * ends it, so after a crash there is nothing to do but stop the listener that the record does not name.
 */
export async function rollLink(
  cluster: Cluster,
  request: Pick<RollRequest, 'service' | 'dumbpipe'>,
  { signal, note }: CallContext,
): Promise<void> {
  const slot = new Slot(cluster);
  const link = linkNamed(cluster, request.service);
  const from = linkSlotOf(cluster.record, link);
  const to = otherSlot(from);
  const present = slot.program(listenerName(link, from));
  const program = await programFor(slot, present, request.dumbpipe, signal);
  const found: Findings = {
    service: link,
    from,
    to,
    fromVersion: present.version,
    toVersion: program.version,
    digests: { dumbpipe: program.digest },
    ticketBefore: ticketOf(cluster.record, link),
    oldListener: listenerAddress(cluster.record, link, from),
  };

  await stopStrays(cluster);
  cluster.update(({ shared }) => Object.assign(shared.programs, { [listenerName(link, to)]: program }));
  try {
    note(`starting the listener of link ${link} in slot ${to}`);
    await ensureMember(slot, listener(link, to), signal);
  } catch (error) {
    await stopStrays(cluster);
    return endRoll(cluster, 'aborted', failureOf(error), found);
  }

  const now = timestamp();
  const ready = {
    ticket: ticketOf(cluster.record, link, to),
    newListener: listenerAddress(cluster.record, link, to),
  };
  endRoll(
    cluster,
    'succeeded',
    undefined,
    { ...found, ...ready, greenReadyAt: now, persistedAt: now },
    (draft) => Object.assign(draft.links?.[link] ?? {}, { activeSlot: to }),
  );
  await cluster.tending(listenerName(link, from)).cancel('its link has been rolled');
  await stopStrays(cluster);
  cluster.update(({ recentRolls }) =>
    Object.assign(recentRolls.at(-1)?.ending.findings ?? {}, { oldStoppedAt: timestamp() }),
  );
}
