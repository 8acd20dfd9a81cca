import { expect, test } from 'vitest';
import { guardedWrites } from '../../services/tenant-watcher/webhooks.ts';

const rule = { operations: ['CREATE'], apiGroups: ['networking.k8s.io'], resources: ['servicecidrs'] };

test.each([
  [{}, {}, ['servicecidrs']],
  [{ failurePolicy: 'Ignore' }, {}, []],
  [{}, { operations: ['DELETE'] }, []],
  [{}, { resources: ['ingresses'] }, []],
  [{}, { resources: ['*/*'] }, ['servicecidrs', 'ipaddresses']],
  [{}, { apiGroups: ['*'], resources: ['pods', 'namespaces'] }, ['namespaces']],
])('a webhook %j with the rule %j guards %j', (webhook, changes, resources) => {
  expect(guardedWrites({ ...webhook, rules: [{ ...rule, ...changes }] })).toEqual(resources);
});
