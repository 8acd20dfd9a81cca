// A registry on a node's loopback, for pods that ask to pull their image always. It serves what the node already has.
import { execFileSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';

const blobs = '/var/lib/containerd/io.containerd.content.v1.content/blobs';

function digestOf(image) {
  const table = execFileSync('ctr', ['--namespace=k8s.io', 'images', 'list', `name==${image}`], {
    encoding: 'utf8',
  });
  return /sha256:\w+/.exec(table)?.[0];
}

createServer((request, response) => {
  const { pathname, searchParams } = new URL(request.url, 'http://registry');
  const [, name, kind, reference = ''] = /^\/v2\/(.+)\/(manifests|blobs)\/([\w.:-]+)$/.exec(pathname) ?? [];
  const digest = reference.startsWith('sha256:')
    ? reference
    : digestOf(`${searchParams.get('ns')}/${name}:${reference}`);
  const file = `${blobs}/${digest?.replace(':', '/')}`;
  if (!existsSync(file)) return response.writeHead(404).end();
  const content = readFileSync(file);
  const type = kind === 'manifests' ? JSON.parse(content.toString()).mediaType : 'application/octet-stream';
  response.writeHead(200, {
    'content-type': type,
    'content-length': content.length,
    'docker-content-digest': digest,
  });
  response.end(content);
}).listen(Number(process.argv[1]), '127.0.0.1');
