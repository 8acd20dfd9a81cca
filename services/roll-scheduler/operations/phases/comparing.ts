// The work for a cluster file is derived when its turn comes, from what is wanted against what serves by then.

import { versionFor } from '../../../../shared/contract/channel.ts';
import { policyOf } from '../../../../shared/contract/cluster.ts';
import { agendaForFile } from '../../tour/agenda.ts';
import { changesBetween, hasSeveralHosts, needsRoll, needsSlot, refuseDowngrade } from '../changes.ts';
import { finish } from '../moves.ts';
import { operationIn } from '../state.ts';
import { step } from '../step.ts';
import { askOnce, firstWait, keepWaiting } from './waiting.ts';

export const compare = step('compare', 'waiting', ['slot-placer', 'describe'], {
  ask: ({ cluster }) => ({ input: { cluster }, ...askOnce }),
  done(roll, { spec: serving, front, lineup }, world) {
    const { deadline, file } = roll.position;
    const { spec, allowDowngrade } = file;
    const placed = { ...front, host: roll.host, lineup };
    const changes = changesBetween(serving, placed, spec);
    const needsTour =
      !roll.tour && (hasSeveralHosts(lineup) || changes.some(({ field }) => field === 'hosts'));
    const agenda = needsTour ? { stages: agendaForFile(serving, placed, spec), lineup } : undefined;
    // Only a new slot waits for a window.
    if (agenda && !needsSlot(changes)) return { ...roll, agenda, position: { step: 'claim', deadline } };
    if (changes.length === 0) return finish(roll, 'succeeded', undefined, world, { withoutRoll: true });
    if (!needsRoll(changes)) return { ...roll, position: { step: 'update', deadline, file } };
    if (!allowDowngrade) refuseDowngrade(spec, serving.version, 'runs');
    const target = versionFor(spec, serving.version) === serving.version ? {} : { version: spec.version };
    const asked = operationIn(roll, 'upgrade');
    // The roll may now wait for days, and `--local` can change the version meanwhile.
    const expectVersion = asked.options.repair ? undefined : serving.version;
    const operation = { ...asked, target, options: { ...asked.options, expectVersion } };
    return {
      ...roll,
      operation,
      agenda,
      position: { step: firstWait(operation), deadline },
      reason: undefined,
    };
  },
  failed: keepWaiting,
});

/** For a file that differs only in fields which no slot depends on. */
export const update = step('update', 'waiting', ['slot-placer', 'update'], {
  ask: ({ cluster, position }) => ({ input: { cluster, ...policyOf(position.file.spec) }, ...askOnce }),
  done: (roll, _, world) => finish(roll, 'succeeded', undefined, world, { withoutRoll: true }),
  failed: keepWaiting,
});
