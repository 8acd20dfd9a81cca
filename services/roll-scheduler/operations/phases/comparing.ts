// The work for a cluster file is derived when its turn comes, from what is wanted against what serves by then.
import { policyOf } from '../../../../shared/contract/cluster.ts';
import { changesBetween, needsRoll, refuseDowngrade } from '../changes.ts';
import { finish } from '../moves.ts';
import { operationIn } from '../state.ts';
import { step } from '../step.ts';
import { askOnce, firstWait, keepWaiting } from './waiting.ts';

export const compare = step('compare', 'waiting', ['slot-placer', 'describe'], {
  ask: ({ cluster }) => ({ input: { cluster }, ...askOnce }),
  done(roll, { spec: serving, front }, world) {
    const { deadline, file } = roll.position;
    const { spec, allowDowngrade } = file;
    const changes = changesBetween(serving, { ...front, host: roll.host }, spec);
    if (changes.length === 0) return finish(roll, 'succeeded', undefined, world, { withoutRoll: true });
    if (!needsRoll(changes)) return { ...roll, position: { step: 'update', deadline, file } };
    if (!allowDowngrade) refuseDowngrade(spec, serving.version, 'runs');
    const target = spec.version === serving.version ? {} : { version: spec.version };
    const asked = operationIn(roll, 'upgrade');
    // The roll may now wait for days, and `--local` can change the version meanwhile.
    const expectVersion = asked.options.repair ? undefined : serving.version;
    const operation = { ...asked, target, options: { ...asked.options, expectVersion } };
    return { ...roll, operation, position: { step: firstWait(operation), deadline }, reason: undefined };
  },
  failed: keepWaiting,
});

/** For a file that differs only in fields which no slot depends on. */
export const update = step('update', 'waiting', ['slot-placer', 'update'], {
  ask: ({ cluster, position }) => ({ input: { cluster, ...policyOf(position.file.spec) }, ...askOnce }),
  done: (roll, _, world) => finish(roll, 'succeeded', undefined, world, { withoutRoll: true }),
  failed: keepWaiting,
});
