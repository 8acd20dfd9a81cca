import { Api, using } from '../../shared/kube/api.ts';
import { cluster, interrupted } from './stage.ts';

const writers = 32;
const pod = { schedulerName: 'none', containers: [{ name: 'none', image: 'none' }] };

/** One object in five is a Pod, since those are what Baton looks at. */
export function fill(baton, objects) {
  let made = 0;
  return using(new Api(baton.endpoint(cluster)), (api) => {
    async function write() {
      while (made < objects) {
        interrupted.throwIfAborted();
        const metadata = { name: `object-${made}` };
        const [kind, rest] =
          made++ % 5 === 0 ? ['pods', { spec: pod }] : ['configmaps', { data: { text: 'x'.repeat(200) } }];
        await api.json(`/api/v1/namespaces/default/${kind}`, { method: 'POST', body: { metadata, ...rest } });
      }
    }
    return Promise.all(Array.from({ length: writers }, write));
  });
}
