// The clients of a test, as a program that runs in another network. Each line of input is a call, and
// each line of output is the answer to one.
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { Api, using } from '../../shared/kube/api.ts';
import { Load } from '../../shared/kube/load/load.ts';

const writeEveryMs = 100;
const writeTimeoutMs = 15_000;

/** Creates ConfigMaps at a steady pace and never retries. A write that hangs does not delay the next. */
function startWriter(endpoint, collection, prefix) {
  const api = new Api(endpoint);
  const writes = [];
  async function write(name) {
    const startedAt = Date.now();
    const options = { method: 'POST', body: { metadata: { name } }, timeoutMs: writeTimeoutMs };
    const error = await api.json(collection, options).then(
      () => undefined,
      ({ message }) => message,
    );
    return { name, startedAt, endedAt: Date.now(), error };
  }
  const timer = setInterval(() => writes.push(write(`${prefix}-${writes.length}`)), writeEveryMs);
  return {
    async finish() {
      // So that there is a write from after the test's work.
      await sleep(2 * writeEveryMs);
      clearInterval(timer);
      return Promise.all(writes).finally(() => api.close());
    },
  };
}

const running = [];

const calls = {
  fetch: (endpoint, path, options) => using(new Api(endpoint), (api) => api.fetch(path, options)),
  /** The lines of a page that begin with `start`. */
  async lines(endpoint, path, options, start) {
    const { status, body } = await calls.fetch(endpoint, path, options);
    if (status !== 200) throw new Error(`${path} answered ${status}`);
    return body.split('\n').filter((line) => line.startsWith(start));
  },
  startLoad: async (endpoint, mix) => running.push(await Load.start(endpoint, mix)) - 1,
  startWriter: (...args) => running.push(startWriter(...args)) - 1,
  finish: (index) => running[index].finish(),
};

async function answer({ id, call, args }) {
  try {
    return { id, result: await calls[call](...args) };
  } catch (error) {
    return { id, error: error.message };
  }
}

createInterface(process.stdin)
  .on('line', async (line) => console.log(JSON.stringify(await answer(JSON.parse(line)))))
  .on('close', () => process.exit(0));
