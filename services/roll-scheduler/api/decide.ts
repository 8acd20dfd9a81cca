import type { apiVerbs } from '../../../shared/contract/api.ts';
import type { Phase } from '../../../shared/contract/event.ts';
import type { Signed } from '../../../shared/contract/login.ts';
import { isLifeCycle } from '../../../shared/contract/operation.ts';
import type { InputOf } from '../../../shared/contract/verbs.ts';
import { BatonError } from '../../../shared/system/errors.ts';
import { timestamp } from '../../../shared/system/time.ts';
import { hostOf } from '../hosts/census.ts';
import { hasMoreLegs } from '../operations/legs.ts';
import { goOn, phaseOf } from '../operations/machine.ts';
import type { Decision, TakenDecision } from '../operations/orders.ts';
import { shownOf } from '../operations/orders.ts';
import type { Roll } from '../operations/state.ts';
import { steer, waitOf } from '../operations/steer.ts';
import { withdraw } from '../queue/queue.ts';
import { queueOf, rollKey, type Scheduler, worldOf } from '../storage.ts';

type Order = Signed<InputOf<typeof apiVerbs.abort>>;

/** Several schedulers can hear one call, and a login that repeats itself in one wait has decided nothing new. */
function withDecision(earlier: TakenDecision[] = [], latest: Decision): TakenDecision[] {
  const isKnown = earlier.some(
    ({ verb, during, login }) => verb === latest.verb && during === latest.during && login === latest.login,
  );
  return isKnown ? earlier : [...earlier, { ...latest, at: timestamp() }];
}

function reporting(ended: Roll, decisions: TakenDecision[]): Roll {
  const { position } = ended;
  if (position.step !== 'done') return ended;
  const report = { ...position.report, decisions: decisions.map(shownOf) };
  return { ...ended, position: { ...position, report } };
}

function refusal(roll: Roll, verb: Decision['verb']): BatonError {
  const what = `roll ${roll.operation.id} is ${roll.reverting || roll.tour?.ending ? 'being rolled back' : phaseOf(roll)}`;
  return new BatonError(
    'WrongPhase',
    verb === 'promote'
      ? `${what}: only one that is paused, a canary, soaking, or waiting for a window or for pods can be promoted`
      : `${what}, and can no longer be called off. When it has ended, \`baton rollback ${roll.cluster}\` goes back`,
  );
}

/** Gives a roll, by default the one under way, an operator's decision. Its report says what came of that. */
export async function decide(
  scheduler: Scheduler,
  verb: Decision['verb'],
  order: Order,
  onlyIn?: Phase[],
): Promise<{ id: string }> {
  const { cluster, requestedBy: by, login } = order;
  const entries = await queueOf(scheduler, cluster);
  const entry = entries.find(({ id }) => id === (order.id ?? id));
  const { value: roll, revision } = entry
    ? await scheduler.rolls.get(rollKey(cluster, entry.id))
    : { value: undefined, revision: 0 };
  if (!entry || !roll) {
    await hostOf(scheduler, cluster);
    throw new BatonError(
      'UnknownRoll',
      `${cluster} has no roll ${order.id ? `${order.id} ` : ''}that is under way or queued`,
    );
  }
  const { id } = entry;
  if (isLifeCycle(roll.operation) || roll.operation.kind === 'rebuild')
    throw new BatonError('WrongPhase', `${id} is no roll, and can be neither promoted nor called off`);
  if (entry.decision?.verb === 'abort' && (onlyIn || !entry.decision.onlyIn)) {
    if (verb === 'abort') return { id };
    throw new BatonError('WrongPhase', `roll ${id} has been called off`);
  }

  const decision = { verb, during: waitOf(roll), by, login, onlyIn };
  const world = worldOf(scheduler);
  const steered = steer(roll, { decision }, world);
  const appliesLater =
    verb === 'abort' &&
    !roll.reverting &&
    !roll.tour?.ending &&
    (roll.position.step === 'claim' || (roll.tour && !onlyIn) || hasMoreLegs(roll.operation, roll.findings));
  if (!(steered || appliesLater)) throw refusal(roll, verb);
  if (steered && entry !== entries[0]) {
    const ended = reporting(goOn(steered, world).roll, withDecision(entry.decisions, decision));
    if (await withdraw(scheduler, ended, revision)) return { id };
  }
  await scheduler.queues.change(
    cluster,
    (queue) =>
      queue && {
        entries: queue.entries.map((each) =>
          each.id === id ? { ...each, decision, decisions: withDecision(each.decisions, decision) } : each,
        ),
      },
  );
  return { id };
}
