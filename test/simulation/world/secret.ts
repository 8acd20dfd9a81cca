// One Secret, which is stored under the key of the server that last wrote it.
import { violate } from './kernel.ts';

export class Secret {
  key;
  #revision = 1;

  /** The first server makes it. */
  readBy(server) {
    this.key ??= server.signs;
    if (!server.accepts.includes(this.key))
      violate('a server can decrypt what is stored', `slot ${server.slot} lacks ${this.key}`);
  }

  /** The body of a server's answer, if the request is one by which Baton finds or rewrites it. */
  answer(server, method, path) {
    if (this.key === undefined) return undefined;
    if (path === '/apis') return { groups: [] };
    if (path === '/api/v1') return { resources: [{ name: 'secrets', verbs: ['list', 'watch'] }] };
    if (!/^\/api\/v1\/(secrets|namespaces\?)/.test(path)) return undefined;
    if (method === 'PATCH') [this.key, this.#revision] = [server.signs, this.#revision + 1];
    const metadata = { name: 'one', resourceVersion: `${this.#revision}` };
    return { metadata, items: path.includes('secrets') ? [{ metadata }] : [] };
  }
}
