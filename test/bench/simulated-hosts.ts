// Hosts that answer every command at once, on a real NATS.
import { announce } from '../../shared/bus/discovery.ts';
import { serve } from '../../shared/bus/serve.ts';
import { policyOf } from '../../shared/contract/cluster.ts';
import { clusterSpec } from '../../shared/contract/cluster-file.ts';
import { frontFor } from '../../shared/contract/front.ts';
import { hostVerbs } from '../../shared/contract/host.ts';
import { subjects } from '../../shared/contract/subjects.ts';
import { BatonError } from '../../shared/system/errors.ts';
import { createLogger } from '../../shared/system/log.ts';
import { endingOf, healthyHost, idle, inspectionOf, planOf } from '../rolls/support.ts';

const front = { port: 6443, bindAddress: '127.0.0.1', advertiseAddress: '127.0.0.1' };
const log = createLogger('simulated-host');

/** `answers` has an output or a function for each verb, and `own` those of one service alone. */
async function answerAs(bus, host, answers, own = {}) {
  const handlerOf = (answer) => async (input) =>
    typeof answer === 'function' ? answer(input, { now: Date.now() }) : answer;
  for (const [service, verbs] of Object.entries(hostVerbs)) {
    const all = Object.entries({
      ...healthyHost,
      claim: { fence: 1, known: false },
      ...answers,
      ...own[service],
    });
    const handlers = Object.fromEntries(all.map(([verb, answer]) => [verb, handlerOf(answer)]));
    serve(bus, subjects.host(host, service), verbs, handlers, log, { onHost: `${service} on host ${host}` });
  }
  await announce(bus, { name: 'slot-placer', host, pid: process.pid });
}

export const plainSpec = (name) =>
  clusterSpec.parse({ name, distribution: 'kubernetes', version: 'v1.33.4', store: { kind: 'etcd' } });

/** A host whose clusters never change. */
export function simulateHost(bus, host, clusters, answers = {}) {
  return answerAs(bus, host, {
    room: { availableBytes: 0, clusters },
    describe: ({ cluster }) => ({
      spec: plainSpec(cluster),
      state: 'running',
      front,
      id: cluster,
      incarnation: 'first',
    }),
    ...answers,
  });
}

const asServed = (spec) => ({ ...spec, front: frontFor(spec) });

export const recordOn = (host, spec, port) => ({
  host,
  spec: asServed(spec),
  state: 'running',
  front: { ...front, port },
});

/**
 * A host that creates, changes and stops clusters, and keeps each in `records`. It awaits `before(verb, spec)` before
 * it describes, vets, places or deletes a cluster, so that a caller can make that fail or wait.
 */
export function simulateKeepingHost(bus, host, records, before = () => {}) {
  function recordOf(cluster) {
    if (records.get(cluster)?.host === host) return records.get(cluster);
    throw new BatonError('UnknownCluster', `there is no cluster "${cluster}"`);
  }
  const change = (cluster, fields) => {
    Object.assign(recordOf(cluster), fields);
    return {};
  };
  const previous = new Map();
  const targetOf = ({ cluster, operation }) =>
    operation.kind === 'rollback' ? previous.get(cluster) : operation.file.spec;
  async function preview(input) {
    await before('vet', targetOf(input));
    const { version, windows } = recordOf(input.cluster).spec;
    return planOf(version, targetOf(input).version, { windows });
  }
  const answers = {
    room: () => ({
      availableBytes: 2 ** 40,
      clusters: [...records].filter(([, each]) => each.host === host).map(([name]) => name),
    }),
    async describe({ cluster }) {
      await before('describe', recordOf(cluster).spec);
      return { ...recordOf(cluster), id: cluster, incarnation: 'first' };
    },
    vet: async ({ spec }) => (await before('vet', spec)) ?? {},
    async create({ spec }) {
      await before('place', spec);
      const port = spec.port ?? records.get(spec.name)?.front.port ?? 20_000 + records.size;
      records.set(spec.name, recordOn(host, spec, port));
      return {};
    },
    update: ({ cluster, ...policy }) =>
      change(cluster, { spec: { ...recordOf(cluster).spec, ...policyOf(policy) } }),
    async delete({ cluster, purge }) {
      await before('delete', recordOf(cluster).spec);
      change(cluster, { state: 'stopped' });
      if (purge) records.delete(cluster);
      return {};
    },
    preview,
    survey: { ...inspectionOf([]), ...idle },
    plan(input) {
      change(input.cluster, { next: targetOf(input) });
      return preview(input);
    },
    place: async ({ cluster }) => (await before('place', recordOf(cluster).next)) ?? healthyHost.place,
    commit(input, world) {
      previous.set(input.cluster, recordOf(input.cluster).spec);
      change(input.cluster, { spec: asServed(recordOf(input.cluster).next) });
      return healthyHost.commit(input, world);
    },
    abort: ({ failure }) => endingOf('aborted', failure),
    history: [],
  };
  function observe({ cluster: name }) {
    const { spec, front: own } = recordOf(name);
    return {
      name,
      host,
      ready: true,
      message: '',
      version: spec.version,
      port: own.port,
      conditions: [],
      members: [],
    };
  }
  return answerAs(bus, host, answers, { 'host-authority': { observe } });
}
