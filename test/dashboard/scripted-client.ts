import { EventEmitter, on } from 'node:events';
import { BatonError } from '../../shared/system/errors.ts';

/** Stands in for the dashboard's client of NATS, and answers from the lists that a test gives it. */
export class ScriptedClient {
  connected = true;
  isLimited = false;
  clusters = [];
  hosts = [];
  versions = [];
  stored = { events: [], reports: [], fleets: [] };
  #added = new EventEmitter();

  constructor({ events = [], reports = [], fleets = [], ...fields } = {}) {
    Object.assign(this, fields, { stored: { events, reports, fleets } });
  }

  /** How many readers wait for the next report. */
  get readers() {
    return this.#added.listenerCount('reports');
  }

  add(stream, message) {
    this.stored[stream].push(message);
    this.#added.emit(stream, message);
  }

  async statuses(names) {
    if (names?.length !== 0) this.#requireNats();
    return this.clusters.filter(({ name }) => names?.includes(name) ?? true);
  }

  async ask(verb, { distribution }) {
    this.#requireNats();
    if (verb === 'fleets' && this.isLimited) throw new BatonError('NotAllowed', 'this login may not do that');
    const list = this.versions.find((each) => each.distribution === distribution);
    return { hosts: this.hosts, fleets: [], versions: list }[verb];
  }

  async findReport(cluster, id) {
    this.#requireNats();
    return this.stored.reports.find((each) => each.cluster === cluster && each.id === id);
  }

  events = (cluster, id, options) => this.#read('events', options, cluster, id);
  reports = (cluster, id, options) => this.#read('reports', options, cluster, id);
  fleetReports = (options) => this.#read('fleets', options);

  async *#read(stream, { range, signal }, cluster, id) {
    this.#requireNats();
    const later = range === 'past' ? [] : on(this.#added, stream, { signal });
    if (range !== 'live')
      yield* this.stored[stream].filter((each) => !id || (each.cluster === cluster && each.id === id));
    for await (const [message] of later) yield message;
  }

  #requireNats() {
    if (!this.connected) throw new BatonError('NotRunning', 'NATS does not answer: run `baton up`');
  }
}
