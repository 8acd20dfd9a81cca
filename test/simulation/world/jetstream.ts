// What Baton uses of JetStream: streams, one pull consumer, and buckets.
import { epoch, later, world } from './kernel.ts';

export class NatsError extends Error {
  constructor(code, errCode = undefined) {
    super(code);
    this.code = code;
    this.api_error = errCode && { err_code: errCode };
  }

  isPermissionError() {
    return false;
  }

  isAuthError() {
    return false;
  }
}

const refusal = (errCode) => new NatsError('400', errCode);
const ackWaitMs = 3000;

export const matches = (pattern, subject) =>
  /[>*]$/.test(pattern) ? subject.startsWith(pattern.slice(0, -1)) : pattern === subject;

/** A bucket is a stream too, whose subjects are its keys. */
export class Stream {
  messages = [];
  consumer;
  watchers = [];
  #last = new Map();

  constructor(subject) {
    this.subject = subject;
  }

  last(subject) {
    return subject.endsWith('*')
      ? this.messages.findLast((each) => matches(subject, each.subject))
      : this.#last.get(subject);
  }

  subjects() {
    return [...this.#last.keys()];
  }

  append(subject, text, expected) {
    if (expected !== undefined && (this.last(subject)?.seq ?? 0) !== expected) throw refusal(10071);
    const message = { seq: this.messages.length + 1, subject, text, at: epoch + world.now };
    this.messages.push(message);
    this.#last.set(subject, message);
    for (const watcher of this.watchers) watcher(subject);
    this.consumer?.offer();
    return message.seq;
  }

  find({ seq, last_by_subj: last, next_by_subj: next }) {
    const found = last
      ? this.last(last)
      : this.messages.find((each) => (next ? each.seq >= seq && each.subject === next : each.seq === seq));
    if (!found) throw refusal(10037);
    return found;
  }

  /** As after a power cut on a server that does not flush. The consumer keeps its place. */
  loseLast(count) {
    this.messages = this.messages.slice(0, Math.max(0, this.messages.length - count));
    this.#last = new Map(this.messages.map((each) => [each.subject, each]));
  }
}

/** With one message outstanding at a time. */
export class Consumer {
  pulls = [];
  #stream;
  #outstanding;

  constructor(stream, config) {
    const { opt_start_time: since, opt_start_seq: first } = config;
    this.config = config;
    this.#stream = stream;
    this.delivered = first ? first - 1 : stream.messages.filter(({ at }) => at < Date.parse(since)).length;
    this.acknowledged = this.delivered;
  }

  info() {
    return {
      config: this.config,
      delivered: { stream_seq: this.delivered },
      ack_floor: { stream_seq: this.acknowledged },
    };
  }

  acknowledge(seq) {
    if (this.#outstanding?.seq !== seq) return;
    this.#outstanding = undefined;
    this.acknowledged = seq;
    this.offer();
  }

  offer() {
    const { messages } = this.#stream;
    this.pulls = this.pulls.filter(({ until, client }) => client.owner.alive && until > world.now);
    if (this.pulls.length === 0 || this.#stream.consumer !== this) return;
    if (this.#outstanding && !messages[this.#outstanding.seq - 1]) this.#outstanding = undefined;
    if (!this.#outstanding && messages[this.delivered])
      this.#outstanding = { seq: ++this.delivered, count: 0, dueAt: 0 };
    const outstanding = this.#outstanding;
    if (!outstanding || outstanding.dueAt > world.now) return;
    outstanding.dueAt = world.now + ackWaitMs;
    later(ackWaitMs, world.nature, () => world.nats.up && this.offer());
    this.pulls
      .shift()
      .deliver(messages[outstanding.seq - 1], ++outstanding.count, messages.length - outstanding.seq);
  }
}

export class JetStream {
  streams = new Map();

  ensure(name, subject = undefined) {
    if (!this.streams.has(name)) this.streams.set(name, new Stream(subject));
  }

  stream(name) {
    if (!this.streams.has(name)) throw refusal(10059);
    return this.streams.get(name);
  }

  consumer(name) {
    if (!this.stream(name).consumer) throw refusal(10014);
    return this.stream(name).consumer;
  }

  publish(subject, text, expected) {
    const stream = [...this.streams.values()].find((each) => each.subject && matches(each.subject, subject));
    if (!stream) throw new NatsError('503');
    return stream.append(subject, text, expected);
  }
}
