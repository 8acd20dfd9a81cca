import { readFileSync } from 'node:fs';
import { createSecureServer } from 'node:http2';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { ensureCa, issue } from '../../../shared/control-plane/pki/certificates.ts';
import { listen, tempDir } from '../../support/basics.ts';

const line = (type, object) => `${JSON.stringify({ type, object })}\n`;

/** Just enough of an API server for the load: one collection of ConfigMaps, over HTTP/1.1 and HTTP/2. */
export class StandIn {
  /** What goes wrong with the next writes, one each: `drop`, `refuse`, `lose`, `hide`, `repeat` or `expire`. */
  faults = [];
  writes = 0;
  watches = new Set();
  protocols = new Set();
  #version = 1;
  #maps = new Map();
  #history = [];

  async start() {
    const stem = join(tempDir(), 'ca');
    await ensureCa(stem, 'stand-in-ca');
    const { pem } = await issue(stem, { commonName: 'stand-in', hosts: ['127.0.0.1'] });
    const server = createSecureServer({ cert: pem, key: pem, allowHTTP1: true }, (request, response) =>
      this.#serve(request, response).catch(() => response.destroy()),
    );
    return { host: '127.0.0.1', port: await listen(server), ca: readFileSync(`${stem}.crt`, 'utf8') };
  }

  async #serve(request, response) {
    const { pathname, searchParams } = new URL(request.url, 'https://stand-in');
    const name = pathname.split('/')[6];
    const reply = (body) => response.end(JSON.stringify(body));
    if (request.method !== 'GET') {
      const map = await json(request);
      if (request.method === 'PUT') return this.#update(map, request, response);
      return reply(map.data ? this.#store(this.#stamp(map)) : map);
    }
    if (name) return reply(this.#maps.get(name));
    if (searchParams.has('watch')) return this.#watch(Number(searchParams.get('resourceVersion')), response);
    return reply({ metadata: { resourceVersion: String(this.#version) }, items: [...this.#maps.values()] });
  }

  #update(map, request, response) {
    const { name, resourceVersion } = map.metadata;
    if (resourceVersion !== this.#maps.get(name).metadata.resourceVersion)
      return response.writeHead(409).end();
    this.writes++;
    this.protocols.add(request.httpVersion);
    const fault = this.faults.shift();
    if (fault === 'drop') return response.destroy();
    if (fault === 'refuse') return response.writeHead(503).end('shutting down');
    if (fault === 'expire') {
      for (const watch of this.watches) watch.end(line('ERROR', { code: 410 }));
      this.watches.clear();
    }
    const stamped = this.#stamp(map);
    if (fault !== 'lose') this.#store(stamped, { hide: 0, repeat: 2 }[fault]);
    return response.end(JSON.stringify(stamped));
  }

  #stamp(map) {
    return { ...map, metadata: { ...map.metadata, resourceVersion: String(++this.#version) } };
  }

  #store(map, events = 1) {
    this.#maps.set(map.metadata.name, map);
    for (let sent = 0; sent < events; sent++) {
      this.#history.push(map);
      for (const watch of this.watches) watch.write(line('MODIFIED', map));
    }
    return map;
  }

  #watch(since, response) {
    response.flushHeaders();
    for (const map of this.#history) {
      if (Number(map.metadata.resourceVersion) > since) response.write(line('MODIFIED', map));
    }
    this.watches.add(response);
    response.on('close', () => this.watches.delete(response));
  }
}
