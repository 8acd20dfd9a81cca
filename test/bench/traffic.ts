// Steady traffic of one kind, as a Go client sends it: over HTTP/2, with a client certificate.
import { once } from 'node:events';
import { connect } from 'node:http2';
import { Api, using } from '../../shared/kube/api.ts';
import { becomes } from '../../shared/system/time.ts';
import { interrupted } from './stage.ts';

const namespace = '/api/v1/namespaces/default';
const maps = `${namespace}/configmaps`;
export const paths = { small: namespace, list: `${maps}?labelSelector=large&resourceVersion=0` };
const streams = 16;
/** Go's client takes this much of an answer without waiting. */
const windowBytes = 4 * 2 ** 20;
const watchesPerConnection = 50;

export async function createObjects(endpoint) {
  await using(new Api(endpoint), async (api) => {
    const post = (metadata, text) => api.json(maps, { method: 'POST', body: { metadata, data: { text } } });
    await post({ name: 'watched' }, 'x'.repeat(1000));
    for (let count = 0; count < 100; count++)
      await post({ name: `large-${count}`, labels: { large: '' } }, 'x'.repeat(10_000));
  });
}

export async function openSession({ host, port, ca, identity }) {
  const settings = { initialWindowSize: windowBytes };
  const session = connect(`https://${host}:${port}`, { ca, cert: identity, key: identity, settings });
  await once(session, 'connect');
  session.setLocalWindowSize(2 ** 30);
  return session;
}

async function ask(session, path) {
  const stream = session.request({ ':path': path });
  const [headers] = await once(stream, 'response');
  if (headers[':status'] !== 200) throw new Error(`${path} got ${headers[':status']}`);
  return stream;
}

/** Reads a path again and again on 16 streams, and returns how often that was. */
export async function read(session, path, timesOnEach) {
  async function readOn() {
    for (let count = 0; count < timesOnEach; count++) {
      interrupted.throwIfAborted();
      const stream = await ask(session, path);
      await once(stream.resume(), 'end');
    }
  }
  await Promise.all(Array.from({ length: streams }, readOn));
  return streams * timesOnEach;
}

/** Opens watches of one object, 50 to a connection. `writer` is where that object is changed. */
export async function openWatches(endpoint, count, writer) {
  const sessions = [];
  let [events, expected] = [0, count];
  const note = (chunk) => {
    for (let at = chunk.indexOf('\n'); at >= 0; at = chunk.indexOf('\n', at + 1)) events++;
  };
  async function arrived() {
    if (!(await becomes(() => events === expected, 60_000, interrupted)))
      throw new Error(`${events} of ${expected} events have come`);
  }
  const path = `${maps}?watch=true&resourceVersion=0&fieldSelector=metadata.name%3Dwatched`;
  for (let opened = 0; opened < count; opened += watchesPerConnection) {
    const session = await openSession(endpoint);
    sessions.push(session);
    const watch = async () => (await ask(session, path)).on('data', note);
    await Promise.all(Array.from({ length: watchesPerConnection }, watch));
  }
  await arrived();
  return {
    /** Changes the object some times, each when all watches have had the last change. Returns how many events came. */
    async change(times) {
      await using(new Api(writer), async (api) => {
        for (let done = 0; done < times; done++) {
          const body = { metadata: { name: 'watched' }, data: { text: `${Math.random()}`.padEnd(1000) } };
          await api.json(`${maps}/watched`, { method: 'PUT', body });
          expected += count;
          await arrived();
        }
      });
      return times * count;
    },
    close: () => sessions.forEach((session) => void session.destroy()),
  };
}
