// Put in place of the NATS client library.
import { Consumer, NatsError } from '../world/jetstream.ts';
import { current, effect, later, pass, world } from '../world/kernel.ts';

export { NatsError };
export const Events = { Disconnect: 'disconnect', Reconnect: 'reconnect' };
export const [AckPolicy, DeliverPolicy, StorageType] = [{}, {}, {}];
export const RetentionPolicy = { Limits: 'limits' };
export const nanos = (ms) => ms * 1e6;

const apiTimeoutMs = 5000;

const entryOf = ({ subject, seq, text }) => ({
  key: subject,
  operation: text ? 'PUT' : 'DEL',
  revision: seq,
  string: () => text,
});

class Feed {
  #items = [];
  #wake;
  isStopped = false;

  push(item) {
    this.#items.push(item);
    this.#wake?.();
  }

  stop() {
    this.isStopped = true;
    this.#wake?.();
  }

  async *[Symbol.asyncIterator]() {
    while (!this.isStopped) {
      if (this.#items.length > 0) yield this.#items.shift();
      else
        await new Promise((resolve) => {
          this.#wake = resolve;
        });
    }
  }
}

class Connection {
  owner = current;
  connected = true;
  subscriptions = new Set();
  services = { add: async () => {} };
  #status = new Feed();

  send(what, arrive) {
    effect(what);
    const { nats, network, nature } = world;
    const { life } = nats;
    if (this.connected) network.carry(this.owner, nature, () => nats.life === life && arrive());
  }

  receive(arrive) {
    world.network.carry(this.owner, this.owner, arrive);
  }

  drop() {
    this.connected = false;
    later(0, this.owner, () => this.#status.push({ type: Events.Disconnect }));
  }

  reconnect() {
    this.connected = true;
    this.#status.push({ type: Events.Reconnect });
  }

  status() {
    return this.#status;
  }

  /** `serve` runs at the server, and may answer at any later time. */
  #exchange(what, timeoutMs, serve) {
    return new Promise((resolve, reject) => {
      const timer = later(timeoutMs, this.owner, () => reject(new NatsError('TIMEOUT')));
      const reply = (settle, value) =>
        this.receive(() => {
          timer.run = undefined;
          settle(value);
        });
      this.send(what, () => {
        try {
          serve((value) => reply(resolve, value));
        } catch (error) {
          if (!(error instanceof NatsError)) throw error;
          reply(reject, error);
        }
      });
    });
  }

  #ask(what, answer) {
    return this.#exchange(what, apiTimeoutMs, (reply) => reply(answer(world.nats.jetStream)));
  }

  request(subject, text, { timeout }) {
    world.nats.onSend(subject, text);
    return this.#exchange(`asks ${subject} ${text}`, timeout, (reply) => {
      if (!world.nats.route(subject, text, (answer) => reply({ json: () => JSON.parse(answer) })))
        throw new NatsError('503');
    });
  }

  publish(subject, text) {
    this.send(`publishes ${subject}`, () => world.nats.route(subject, text));
  }

  subscribe(subject, options) {
    const subscription = { client: this, subject, ...options };
    this.subscriptions.add(subscription);
    return { unsubscribe: () => this.subscriptions.delete(subscription) };
  }

  flush() {
    return this.#exchange('pings', apiTimeoutMs, (answer) => answer());
  }

  isClosed() {
    return false;
  }

  async #bucket(name) {
    await this.#ask(`opens ${name}`, (js) => js.ensure(name));
    const ask = (what, answer) => this.#ask(`${what} in ${name}`, (js) => answer(js.stream(name)));
    return {
      get: (key) => ask(`reads ${key}`, (stream) => stream.last(key) && entryOf(stream.last(key))),
      put: (key, text, { previousSeq }) =>
        ask(`puts ${key}`, (stream) => stream.append(key, text, previousSeq)),
      delete: (key) => ask(`deletes ${key}`, (stream) => stream.append(key, '')),
      status: () =>
        ask('asks for the state', (stream) => ({
          streamInfo: { state: { last_seq: stream.messages.length, messages: stream.subjects().length } },
        })),
      // The library makes up for what a watch loses, so here it loses nothing.
      watch: ({ resumeFromRevision }) =>
        ask('watches the keys', (stream) => {
          const feed = new Feed();
          const send = (messages) =>
            later(1, this.owner, () => {
              for (const [at, each] of messages.entries())
                feed.push({ ...entryOf(each), delta: messages.length - at - 1 });
            });
          send(
            stream.messages
              .slice(resumeFromRevision - 1)
              .filter((each) => each === stream.last(each.subject)),
          );
          stream.watchers.push((key) => feed.isStopped || send([stream.last(key)]));
          return feed;
        }),
    };
  }

  #next(stream, expires) {
    const pull = (reply) => {
      const consumer = world.nats.jetStream.consumer(stream);
      const deliver = ({ seq, subject, text, at }, redeliveryCount, pending) =>
        reply({
          subject,
          data: Buffer.from(text),
          info: { streamSequence: seq, timestampNanos: Number(`${at}500000`), redeliveryCount, pending },
          ack: () => this.send(`acknowledges ${seq}`, () => consumer.acknowledge(seq)),
          nak() {},
        });
      consumer.pulls.push({ client: this, until: world.now + expires - 10, deliver });
      consumer.offer();
    };
    return this.#exchange('pulls a request', expires, pull).catch((error) =>
      error.code === 'TIMEOUT' ? null : Promise.reject(error),
    );
  }

  jetstream() {
    return {
      publish: (subject, text, options) =>
        this.#ask(`stores ${subject} ${text}`, (js) =>
          js.publish(subject, text, options?.expect.lastSubjectSequence),
        ),
      views: { kv: (name) => this.#bucket(name) },
      consumers: { get: async (stream) => ({ next: ({ expires }) => this.#next(stream, expires) }) },
    };
  }

  async jetstreamManager() {
    return {
      getAccountInfo: async () => {},
      streams: {
        info: (name) =>
          this.#ask(`asks for ${name}`, (js) => ({
            config: { retention: 'limits' },
            state: { last_seq: js.stream(name).messages.length },
          })),
        // This server has no accounts, so the scheduler sees every stream as its own.
        names: () => ({ next: async () => [...world.nats.jetStream.streams.keys()] }),
        add: ({ name, subjects }) => this.#ask(`makes ${name}`, (js) => js.ensure(name, subjects[0])),
        async getMessage(name, query) {
          const { seq, subject, text, at } = await this.find(name, query);
          return {
            seq,
            subject,
            data: Buffer.from(text),
            timestamp: new Date(at).toISOString().replace('Z', '5Z'),
            json: () => JSON.parse(text),
          };
        },
        find: (name, query) => this.#ask(`reads ${name}`, (js) => js.stream(name).find(query)),
      },
      consumers: {
        info: (name) => this.#ask('asks for the consumer', (js) => js.consumer(name).info()),
        delete: (name) =>
          this.#ask('deletes the consumer', (js) => {
            js.stream(name).consumer = undefined;
          }),
        add: (name, config) =>
          this.#ask('makes the consumer', (js) => {
            js.stream(name).consumer ??= new Consumer(js.stream(name), config);
            return js.consumer(name).info();
          }),
      },
    };
  }
}

export async function connect() {
  await pass(1);
  const { nats } = world;
  if (!nats.up || world.now < current.host?.partedUntil) throw new NatsError('CONNECTION_REFUSED');
  const connection = new Connection();
  nats.clients.add(connection);
  current.onDeath.push(() => nats.clients.delete(connection));
  return connection;
}
