// Writes objects straight into a cluster's etcd: by the thousand, or as an earlier configuration would have left them.
import { createCipheriv, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect } from 'node:http2';
import { callsOn } from '../../shared/control-plane/stores/grpc.ts';
import { fieldOf } from '../../shared/kube/protobuf.ts';

const mostOperations = 128;
const base64 = (bytes) => Buffer.from(bytes).toString('base64');

export const keyNamed = (name) => ({ name, secret: base64(name.padEnd(32, '.')) });

/** The text of a configuration that encrypts Secrets with the first of these keys, and reads with all. */
export const encryptionWith = (...keys) =>
  JSON.stringify({
    apiVersion: 'apiserver.config.k8s.io/v1',
    kind: 'EncryptionConfiguration',
    resources: [{ resources: ['secrets'], providers: [{ aescbc: { keys } }] }],
  });

/** An object in the namespace `default` as it is stored, under an aescbc key if one is given. */
export function storedObject(kind, name, key) {
  const plain = JSON.stringify({
    apiVersion: 'v1',
    kind,
    metadata: { name, namespace: 'default', uid: name },
  });
  const path = `/registry/${kind.toLowerCase()}s/default/${name}`;
  if (!key) return [path, plain];
  const iv = randomBytes(16);
  const cipher = createCipheriv('aes-256-cbc', Buffer.from(key.secret, 'base64'), iv);
  return [
    path,
    Buffer.concat([Buffer.from(`k8s:enc:aescbc:v1:${key.name}:`), iv, cipher.update(plain), cipher.final()]),
  ];
}

/** A protobuf field that holds bytes or a message. */
function field(number, ...parts) {
  const bytes = Buffer.concat(parts.map((part) => Buffer.from(part)));
  const head = [number * 8 + 2];
  let size = bytes.length;
  for (; size >= 128; size >>= 7) head.push((size % 128) + 128);
  return Buffer.concat([Buffer.from([...head, size]), bytes]);
}

/** Each entry is a key and its value. One without a value is deleted. */
export async function writeToEtcd(baton, cluster, entries) {
  const [ca, cert] = ['store-ca.crt', 'store.pem'].map((file) =>
    readFileSync(baton.layout.pki(cluster, file)),
  );
  const operations = entries.map(([key, value]) =>
    field(2, value ? field(2, field(1, key), field(2, value)) : field(3, field(1, key))),
  );
  const etcd = connect(`https://127.0.0.1:${baton.record(cluster).shared.ports.etcd}`, {
    ca,
    cert,
    key: cert,
  });
  try {
    for (let at = 0; at < operations.length; at += mostOperations) {
      const frame = Buffer.concat([Buffer.alloc(5), ...operations.slice(at, at + mostOperations)]);
      frame.writeUInt32BE(frame.length - 5, 1);
      const call = etcd.request({
        ':method': 'POST',
        ':path': '/etcdserverpb.KV/Txn',
        'content-type': 'application/grpc',
      });
      const [[headers]] = await Promise.all([
        once(call, 'response'),
        once(call.end(frame).resume(), 'close'),
      ]);
      // A refusal has no body, so its status comes with the headers.
      if (headers['grpc-message']) throw new Error(headers['grpc-message']);
    }
  } finally {
    etcd.close();
  }
}

/** A key's value, as etcd holds it. */
export async function readFromEtcd(baton, cluster, key) {
  const [ca, cert] = ['store-ca.crt', 'store.pem'].map((file) =>
    readFileSync(baton.layout.pki(cluster, file)),
  );
  const etcd = connect(`https://127.0.0.1:${baton.record(cluster).shared.ports.etcd}`, {
    ca,
    cert,
    key: cert,
  });
  const answer = await callsOn(etcd)('KV/Range', field(1, key)).finally(() => etcd.close());
  return fieldOf(fieldOf(answer, 2), 5);
}
