import { testedVersions } from '../../../shared/contract/support.ts';

export const [older, newer] = testedVersions.slice(-2);
export const wantedUpgrades = 100;

/** `cutShort` counts the upgrades during which a run was stopped. What failed in them until then is counted too. */
export const noCount = {
  upgrades: 0,
  failedUpgrades: 0,
  cutShort: 0,
  requests: 0,
  failed: 0,
  endedWatches: 0,
};

export const keyOf = (side, { store, front }) => `${side} ${store} ${front}`;

/** Several hosts are counted only with the default store and front. */
export const sidesOf = ({ store, front }) =>
  store === 'etcd' && front === 'terminate'
    ? ['one-host', 'three-hosts', 'haproxy']
    : ['one-host', 'haproxy'];

const settings = ['terminate', 'passthrough'].flatMap((front) =>
  ['etcd', 'kine'].map((store) => ({ store, front })),
);
const places = { 'one-host': 'one host', 'three-hosts': 'three hosts' };
const number = (value) => value.toLocaleString('en');

function upgradesIn({ upgrades, failedUpgrades, cutShort }) {
  const others = [
    failedUpgrades > 0 && `${failedUpgrades} that failed`,
    cutShort > 0 && `${cutShort} cut short`,
  ].filter(Boolean);
  return `${upgrades} ${upgrades === 1 ? 'upgrade' : 'upgrades'}${others.map((words) => ` and ${words}`).join('')}`;
}

function rowOf(side, { store, front }, ours, theirs = noCount) {
  // A pass-through front does not claim to keep a watch open.
  const keepsWatches = front === 'terminate';
  const harm = ours.failedUpgrades + ours.failed + (keepsWatches ? ours.endedWatches : 0);
  const setting = [places[side], store, ...(keepsWatches ? [] : ['pass-through'])].join(', ');
  const fewest = Math.min(ours.upgrades, theirs.upgrades);
  const whose = fewest < ours.upgrades ? ' of the baseline' : '';
  const unharmed = fewest >= wantedUpgrades ? 'goal' : `only ${fewest} of ${wantedUpgrades} upgrades${whose}`;
  return {
    what: `Failed requests and ended watches in ${upgradesIn(ours)} (${older} to ${newer} and back, in turn): ${setting}`,
    baseline: `three servers behind HAProxy, in ${upgradesIn(theirs)}`,
    medians: `${number(ours.failed)} / ${number(theirs.failed)} failed; ${number(ours.endedWatches)} / ${number(theirs.endedWatches)} ended`,
    result: `${number(ours.failed)} of ${number(ours.requests)} requests, beside ${number(theirs.failed)} of ${number(theirs.requests)}`,
    target: keepsWatches ? '0' : '0 failed',
    verdict: harm > 0 ? 'MISSED' : unharmed,
  };
}

export const rowsOf = (counts) =>
  settings.flatMap((setting) =>
    Object.keys(places)
      .filter((side) => counts[keyOf(side, setting)])
      .map((side) => rowOf(side, setting, counts[keyOf(side, setting)], counts[keyOf('haproxy', setting)])),
  );
