import { expect, it } from 'vitest';
import { pathsAmong } from '../../shared/control-plane/stores/kine-caches.ts';

const stored = [
  ['/api/v1/pods', 'pods/shop/cart', '/api/v1/namespaces/shop/pods/cart'],
  ['/api/v1/namespaces', 'namespaces/shop', '/api/v1/namespaces/shop'],
  ['/api/v1/nodes', 'minions/one', '/api/v1/nodes/one'],
  ['/api/v1/services', 'services/specs/shop/cart', '/api/v1/namespaces/shop/services/cart'],
  ['/api/v1/endpoints', 'services/endpoints/shop/till', '/api/v1/namespaces/shop/endpoints/till'],
  ['/apis/apps/v1/deployments', 'deployments/shop/cart', '/apis/apps/v1/namespaces/shop/deployments/cart'],
  ['/apis/example.com/v2/widgets', 'example.com/widgets/a:b?', '/apis/example.com/v2/widgets/a%3Ab%3F'],
];

it.each(stored)("the store's keys give the objects of %s", (collection, _, path) => {
  const keys = ['/baton/revision', ...stored.map(([, key]) => `/registry/${key}`)];
  expect(pathsAmong(keys, collection)).toEqual([path]);
  expect(
    pathsAmong(
      keys.map((key) => `/tenant${key}`),
      collection,
    ),
  ).toEqual([path]);
});
