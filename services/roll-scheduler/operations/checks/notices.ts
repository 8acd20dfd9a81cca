import type { Check } from '../../../../shared/contract/check.ts';
import type { Plan } from '../../../../shared/contract/host.ts';
import { newestTested, supportOf } from '../../../../shared/contract/support.ts';
import {
  compareVersions,
  minorOf,
  minorsBetween,
  parseVersion,
  tagOf,
} from '../../../../shared/contract/version.ts';

// What an operator should know about a roll's target. None of it stops a roll.

const checkOf = (name: string, fine: boolean, message: string): Check => ({
  name,
  level: fine ? 'ok' : 'notice',
  message,
});

function tested(target: string): Check {
  // A k3s release counts as the Kubernetes in it.
  const isNewer = compareVersions(tagOf({ ...parseVersion(target), build: undefined }), newestTested) > 0;
  const message = isNewer
    ? `${target} is newer than ${newestTested}, the newest version that this Baton was tested with`
    : `this Baton was tested with versions up to ${newestTested}`;
  return checkOf('tested', !isNewer, message);
}

function support(target: string, now: number): Check {
  const minor = minorOf(target);
  const { supported = true, supportedUntil: until } = supportOf(target, now);
  const ended = `Kubernetes ${minor} is out of support, and gets no security fixes`;
  if (!supported) return checkOf('support', false, until ? `${ended} after ${until}` : ended);
  return until
    ? checkOf('support', true, `Kubernetes ${minor} is supported until ${until}`)
    : checkOf('support', true, `this Baton does not know when support for Kubernetes ${minor} ends`);
}

function undo({ fromVersion, toVersion, fromActsAs, toActsAs, ahead = [], distribution }: Plan): Check {
  if (minorsBetween(fromActsAs, toActsAs) <= 0)
    return checkOf('undo', true, `the data stays in the form that ${minorOf(toActsAs)} stores`);
  const canEmulate =
    distribution !== 'custom' && ahead.length === 0 && minorsBetween(fromVersion, toVersion) > 0;
  const advice = canEmulate ? '. With --reversible, `baton rollback` can undo it' : '';
  return checkOf(
    'undo',
    false,
    `this upgrade cannot be undone: the only way back to ${minorOf(fromActsAs)} is to restore the backup, which loses later writes${advice}`,
  );
}

export function targetNotices(plan: Plan, now: number): Check[] {
  const target = plan.ahead?.at(-1) ?? plan.toVersion;
  // The version of a custom server need not be one of Kubernetes.
  return [...(plan.distribution === 'custom' ? [] : [tested(target), support(target, now)]), undo(plan)];
}
