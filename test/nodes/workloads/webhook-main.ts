// An admission webhook, which runs in a pod. It stamps each object with the id of its review, so that a client can
// tell that its write came through here.
import { createServer } from 'node:https';
import { json } from 'node:stream/consumers';

const server = createServer({ cert: process.env.CERT, key: process.env.KEY }, async (request, response) => {
  const review = await json(request).catch(() => undefined);
  if (!review) return response.destroy();
  const { uid, object } = review.request;
  const value = { ...object.metadata.annotations, admitted: uid };
  const patch = Buffer.from(JSON.stringify([{ op: 'add', path: '/metadata/annotations', value }]));
  const verdict = { uid, allowed: true, patchType: 'JSONPatch', patch: patch.toString('base64') };
  response.setHeader('content-type', 'application/json');
  response.end(JSON.stringify({ apiVersion: review.apiVersion, kind: review.kind, response: verdict }));
});
// Closing an idle connection could cross a request, and that failure would be the webhook's own.
server.keepAliveTimeout = 0;
server.listen(8443);
