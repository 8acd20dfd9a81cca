import { expect, test } from 'vitest';
import { checkMembers, membersOf } from '../../shared/control-plane/stack.ts';
import { minimalSpec, thrownBy } from '../support/basics.ts';

const server = { name: 'api', role: 'server', listens: true, ports: ['server'], gate: { probe() {} } };
const controllers = ['kube-controller-manager', 'kube-scheduler'];

test.each([
  ['the stack is empty', []],
  ['the server has an empty command line', [{ ...server, name: '' }]],
  ['api listens, and has no port', [{ ...server, ports: [] }]],
  ['other has no gate', [server, { ...server, name: 'other', gate: undefined }]],
  ['two members are named api', [server, server]],
])('a stack is refused when %s', (message, members) => {
  expect(thrownBy(() => checkMembers(members))).toEqual({ code: 'BadSpec', message });
});

test('a member that does not listen needs no port', () => {
  const members = [server, { ...server, name: 'quiet', listens: false, ports: [] }];
  expect(checkMembers(members)).toEqual(members);
});

test.each([
  [{}, ['postgres', 'kine', 'kube-apiserver', ...controllers]],
  [{ store: { kind: 'kine', dsnFile: '/dsn' } }, ['kine', 'kube-apiserver', ...controllers]],
  [{ store: { kind: 'etcd' }, stack: ['server', 'front', 'store'] }, ['etcd', 'kube-apiserver']],
  [
    { store: { kind: 'kine', dsnFile: '/dsn' }, stack: ['server', 'front', 'store', 'vault'] },
    ['postgres', 'openbao', 'kine', 'kube-apiserver'],
  ],
])('a cluster with %j starts %j, in that order', (fields, names) => {
  expect(membersOf({ spec: { ...minimalSpec, ...fields } }).map(({ name }) => name)).toEqual(names);
});

test('the database lives through rolls, and kine has slots', () => {
  expect(membersOf({ spec: minimalSpec }).flatMap(({ name, shared }) => (shared ? name : []))).toEqual([
    'postgres',
  ]);
});
