// The store here is a stand-in, since a real one refuses a call only in the instant in which it stops.
import { connect, constants, createServer } from 'node:http2';
import { expect, onTestFinished, test } from 'vitest';
import { pass } from '../../services/slot-placer/bridge/passage.ts';
import { listen } from '../support/basics.ts';

async function sessionTo(serve) {
  const server = createServer().on('stream', (stream, headers) =>
    serve(
      stream.on('error', () => {}),
      headers,
    ),
  );
  const session = connect(`http://127.0.0.1:${await listen(server)}`);
  onTestFinished(() => session.destroy());
  return session;
}

test.each([
  [
    'has not taken as one to repeat',
    constants.NGHTTP2_REFUSED_STREAM,
    { reset: constants.NGHTTP2_REFUSED_STREAM },
  ],
  ['may have carried out as failed', constants.NGHTTP2_INTERNAL_ERROR, { reset: 0, status: '14' }],
])('the bridge reports a write that the store %s', async (_, code, outcome) => {
  const store = await sessionTo((stream) => stream.close(code));
  const bridge = await sessionTo((stream, headers) => pass(stream, headers, store, Buffer.from('write')));

  const call = bridge.request({ ':method': 'POST', ':path': '/etcdserverpb.KV/Txn' }).on('error', () => {});
  let status: unknown;
  call.on('response', (headers) => {
    status = headers['grpc-status'];
  });
  await new Promise((resolve) => call.end().resume().once('close', resolve));
  expect({ reset: call.rstCode, status }).toEqual(outcome);
});
