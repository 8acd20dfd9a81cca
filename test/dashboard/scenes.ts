// What a scheduler would say of clusters in various states.
import { conditionsFrom, unreadableVerdicts } from '../../shared/contract/conditions.ts';
import { clusterStatus } from '../../shared/contract/status.ts';
import { judge } from '../../shared/host/observe/conditions.ts';

export const now = Date.parse('2027-01-15T12:00:00Z');
export const hoursAgo = (hours) => new Date(now - hours * 3.6e6).toISOString();

const seen = { selectedSlot: 'a', activeSlot: 'a', frontBackend: '127.0.0.1:7001', lease: { stale: false } };
const dated = (verdicts) => conditionsFrom(verdicts, [], hoursAgo(1));

export function cluster(name, { drift, version = 'v1.36.8', ...fields } = {}) {
  const conditions = dated(judge({ ...seen, drift }));
  return clusterStatus.parse({
    name,
    host: 'north',
    ready: !drift,
    message: conditions[0].message,
    conditions,
    ...seen,
    version,
    distribution: 'kubernetes',
    createdAt: hoursAgo(900),
    port: 6443,
    slots: [{ name: 'a', version, ready: !drift, connections: 12 }],
    members: [{ name: 'kube-apiserver', slot: 'a', pid: 100 }],
    certificates: { expireAt: hoursAgo(-24 * 300), authoritiesExpireAt: hoursAgo(-24 * 3000) },
    backups: { lastAt: hoursAgo(3) },
    backupEvery: '24h',
    ...fields,
  });
}

/** A cluster whose host-authority does not answer. */
export const unknownCluster = (name) => ({
  name,
  host: 'south',
  ready: false,
  message: 'host-authority on host south does not answer',
  conditions: dated(unreadableVerdicts()),
  members: [],
});

/** A cluster whose slot b is to take over from slot a. */
export function rollingCluster(name, phase, { roll, ...fields } = {}) {
  return cluster(name, {
    slots: [
      { name: 'a', version: 'v1.36.8', ready: true, connections: 12 },
      { name: 'b', version: 'v1.37.3', ready: true, connections: 0 },
    ],
    roll: {
      id: 'spring',
      phase,
      intent: { asked: { version: 'v1.37.3' }, login: 'roller-ci', reason: 'the spring upgrade' },
      newSlot: { name: 'b', host: 'north', version: 'v1.37.3' },
      ...roll,
    },
    ...fields,
  });
}

export const report = (id, fields = {}) => ({
  id,
  kind: 'cluster',
  cluster: 'prod',
  outcome: 'succeeded',
  login: 'operator-admin',
  doneAt: hoursAgo(2),
  ...fields,
});

export const event = (id, phase, fields = {}) => ({
  id,
  cluster: 'prod',
  phase,
  at: hoursAgo(0.01),
  ...fields,
});

const member = (name, wave, state, fields = {}) => ({
  cluster: name,
  host: 'north',
  fromVersion: 'v1.36.8',
  toVersion: 'v1.37.3',
  roll: 'fleet-spring',
  wave,
  state,
  ...fields,
});

export const haltedFleet = (fields = {}) => ({
  id: 'spring',
  selector: 'env=prod,tier!=edge',
  asked: { to: ['v1.37.3'], allowMinor: true, waveSize: 2, roll: { reversible: true, soak: '10m' } },
  phase: 'done',
  outcome: 'halted',
  error: 'the canary prod failed',
  login: 'roller-ci',
  wave: 0,
  clusters: [
    member('prod', 0, 'failed', { error: 'rolledBack: its soak failed, see `baton logs prod`' }),
    member('shop', 1, 'notRolled'),
  ],
  unreachable: [],
  startedAt: hoursAgo(3),
  doneAt: hoursAgo(2),
  ...fields,
});

const replica = (host, ready) => ({ host, address: `${host}.example:6443`, state: 'serving', ready });

/** Thirty clusters, some of which need their operator. */
export function thirtyClusters() {
  const versions = ['v1.37.3', 'v1.36.8', 'v1.36.8', 'v1.36.5', 'v1.35.12'];
  const tenants = Array.from({ length: 21 }, (_, at) =>
    cluster(`tenant-${at + 1}`, {
      version: versions[at % versions.length],
      host: ['north', 'east', 'west'][at % 3],
      labels: { env: at % 4 === 0 ? 'staging' : 'prod' },
    }),
  );
  return [
    ...tenants,
    rollingCluster('prod', 'backingUp', { queued: ['next'] }),
    cluster('shop', {
      replicas: [replica('north', true), replica('east', true), replica('west', false)],
      quorum: { voters: 3, up: 2, spare: 0 },
    }),
    cluster('billing', { backups: { lastAt: hoursAgo(30), problem: 'the disk is full' } }),
    cluster('search', { version: 'v1.34.3', backups: { lastAt: hoursAgo(80) } }),
    cluster('mail', {
      rotations: [{ of: 'ca', stage: 'issue' }],
      addonProblems: ['coredns was refused by a webhook'],
    }),
    cluster('edge', { channel: '1.36', channelHalt: { at: hoursAgo(5), reason: 'the canary failed' } }),
    cluster('workspaces', { distribution: 'custom', version: 'v0.28.1' }),
    cluster('broken', { drift: 'kube-apiserver is not running' }),
    unknownCluster('far'),
  ];
}
