import { JetStream, matches } from './jetstream.ts';
import { later, world } from './kernel.ts';

export class NatsServer {
  up = true;
  /** A message to or from an earlier life is lost. */
  life = 0;
  jetStream = new JetStream();
  clients = new Set();
  /** Called as a service receives a request, and returns what to call with its answer. */
  onRequest = () => {};
  /** Called as a client sends a request. */
  onSend = () => {};

  /** Returns whether anyone listens. */
  route(subject, text, respond) {
    const listening = [];
    for (const client of this.clients) {
      if (!client.connected) continue;
      for (const each of client.subscriptions) if (matches(each.subject, subject)) listening.push(each);
    }
    const queued = listening.filter(({ queue }) => queue);
    for (const { client, callback } of queued.length > 0 ? [world.random.pick(queued)] : listening) {
      client.receive(() => {
        const answered = respond && this.onRequest(subject, text);
        callback(null, {
          subject,
          string: () => text,
          json: () => JSON.parse(text),
          respond(answer) {
            client.send(`answers ${subject} ${answer}`, () => respond(answer));
            answered?.(answer);
          },
        });
      });
    }
    return listening.length > 0;
  }

  stop() {
    if (!this.up) return;
    this.up = false;
    this.life++;
    for (const { consumer, watchers } of this.jetStream.streams.values()) {
      consumer?.pulls.splice(0);
      watchers.splice(0);
    }
    for (const client of this.clients) client.drop();
  }

  start() {
    if (this.up) return;
    this.up = true;
    const { life } = this;
    for (const client of this.clients)
      later(world.random.between(10, 350), client.owner, () => this.life === life && client.reconnect());
  }
}
