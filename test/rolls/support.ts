import { advance, phaseOf, resume } from '../../services/roll-scheduler/operations/machine.ts';
import { hostConfig } from '../../shared/host/config.ts';

export const { bounds } = hostConfig.parse({});
export const start = Date.parse('2030-01-01T00:00:00Z');
export const minute = 60_000;
export const iso = (ms) => new Date(ms).toISOString();

export const fails = (code, message = `it gave ${code}`) => ({ ok: false, failure: { code, message } });

/** An answer that changes with each call, and then stays the last. */
export function inTurn(...answers) {
  return () => (answers.length > 1 ? answers.shift() : answers[0]);
}

export function planOf(fromVersion, toVersion, rest = {}) {
  const digests = { 'kube-apiserver': 'sha256:00' };
  const actsAs = { fromActsAs: fromVersion, toActsAs: toVersion };
  return { from: 'a', to: 'b', fromVersion, toVersion, ...actsAs, digests, ...rest };
}

export function inspectionOf(kubeletVersions, rest = {}) {
  const kubelets = kubeletVersions.map((version, index) => ({ node: `node-${index}`, version }));
  const advertised = '192.0.2.1:6443';
  return { advertised, endpoints: [advertised], kubelets, nodes: kubelets.length, ...rest };
}

export function endingOf(outcome, failure, findings = {}) {
  return { outcome, failure, findings, holdersStoppedAt: { 'kube-scheduler': iso(start) } };
}

export const idle = { working: 0, examples: [] };
export const working = { working: 7, examples: ['jobs/build-1', 'jobs/build-2'] };

/** A host with one node, on which a roll to the next patch goes well. */
export const healthyHost = {
  probe: {},
  claim: (_, run) => ({ fence: ++run.fence, known: run.roll.findings.from !== undefined }),
  plan: planOf('v1.33.4', 'v1.33.5'),
  inspect: inspectionOf(['v1.33.4']),
  awaitIdle: idle,
  backUp: { backup: '/state/backups/2030' },
  place: { relet: [] },
  prove: {},
  observe: (_, { now }) => ({ at: iso(now), holders: { 'kube-scheduler': 'old' }, nodes: {} }),
  commit: (_, { now }) => ({ persistedAt: iso(now) }),
  switch: (_, { now }) => ({ flippedAt: iso(now), frontBackend: '127.0.0.1:12001' }),
  retire: (_, { now }) => endingOf('succeeded', undefined, { oldStoppedAt: iso(now), drained: 0 }),
  conclude: { leases: [{ lease: 'kube-scheduler', from: 'old', to: 'new', seconds: 1 }] },
  abort: ({ failure }, { roll }) => endingOf(roll.position.placed ? 'aborted' : 'refused', failure),
};

/** The machine against a scripted host, whose every answer takes a second. */
export class Run {
  now = start;
  fence = 0;
  sent = [];

  /** `answers` replaces the healthy host's, by verb: an output, a failure, or a function that gives one. */
  constructor(answers = {}, request = {}) {
    this.answers = { ...healthyHost, ...answers };
    this.roll = {
      cluster: 'prod',
      host: 'alpha',
      request: { id: 'r1', kind: 'cluster', ...request },
      position: { step: 'queued' },
      findings: {},
    };
    this.takeOver();
  }

  get step() {
    return this.roll.position.step;
  }

  get phase() {
    return phaseOf(this.roll);
  }

  get verbs() {
    return this.sent.map(({ verb }) => verb);
  }

  inputOf(verb) {
    return this.sent.find((command) => command.verb === verb).input;
  }

  /** A scheduler takes the roll as it is stored. */
  takeOver() {
    const stored = JSON.parse(JSON.stringify(this.roll));
    ({ roll: this.roll, command: this.command } = resume(stored, { now: this.now, bounds }));
    return this;
  }

  answer(scripted = this.answers[this.command.verb]) {
    this.now += 1000;
    this.sent.push(this.command);
    const output = typeof scripted === 'function' ? scripted(this.command.input, this) : scripted;
    const result = output.ok === false ? output : { ok: true, output };
    ({ roll: this.roll, command: this.command } = advance(this.roll, result, { now: this.now, bounds }));
    return this;
  }

  until(step) {
    while (this.step !== step) {
      if (!this.command || this.sent.length > 5000)
        throw new Error(`the roll is at ${this.step}, and never reached ${step}`);
      this.answer();
    }
    return this;
  }

  /** Runs to the end, and returns the report as a client would get it. */
  report() {
    return JSON.parse(JSON.stringify(this.until('done').roll.position.report));
  }
}
