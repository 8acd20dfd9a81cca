import { once } from 'node:events';
import { createServer } from 'node:http';
import { connect } from 'node:net';

/** An HTTP proxy that asks for `login`, and leads every tunnel to its port on loopback. `asked` lists what it was asked for. */
export async function startForwardProxy(login) {
  const [asked, sockets] = [[], []];
  const server = createServer((request, response) => {
    asked.push(request.url);
    response.writeHead(502).end();
  });
  server.on('connect', ({ url, headers }, client) => {
    asked.push(url);
    client.on('error', () => {});
    if (headers['proxy-authorization'] !== `Basic ${btoa(login)}`)
      return client.end('HTTP/1.1 407 Login\r\n\r\n');
    const target = connect(Number(url.split(':').at(-1)), '127.0.0.1', () => {
      client.write('HTTP/1.1 200 OK\r\n\r\n');
      client.pipe(target).pipe(client);
    });
    sockets.push(
      client,
      target.on('error', () => client.destroy()),
    );
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    url: `http://${login}@127.0.0.1:${server.address().port}`,
    asked,
    close() {
      server.close();
      for (const socket of sockets) socket.destroy();
    },
  };
}
