import { Readable } from 'node:stream';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { versionProblem } from '../../services/slot-placer/store-change/plan.ts';
import { clusterSpec } from '../../shared/contract/cluster-file.ts';
import { parseYaml } from '../../shared/contract/yaml.ts';
import { Rows } from '../../shared/control-plane/stores/change/copy-to-kine.ts';
import { framed, messagesIn } from '../../shared/kube/grpc.ts';
import { seeded, thrownBy } from '../support/basics.ts';

const storeIn = (store) =>
  parseYaml(
    clusterSpec,
    Buffer.from(`name: prod\ndistribution: kubernetes\nversion: v1.34.3\nstore: ${store}`),
    'BadSpec',
  ).store;

test.each([
  ['{ kind: etcd, version: 3.6.18 }', 'v3.6.18'],
  ['{ kind: kine, version: 18 }', '18'],
  ['{ kind: kine, version: 15.10 }', '15.10'],
])('%s names the version %s', (store, version) => {
  expect(storeIn(store).version).toBe(version);
});

test.each([
  ['{ kind: etcd, version: 3.6 }', 'expected a release of etcd such as v3.6.18'],
  ['{ kind: kine, version: v0.17.6 }', "kine's own version is store.kineVersion"],
  ['{ kind: kine, version: latest }', 'expected a version of etcd'],
  ['{ kind: kine, version: 18, dsnFile: /dsn }', 'Baton does not run this store'],
  ['{ kind: etcd, kineVersion: v0.17.6 }', 'only kine takes a kineVersion'],
])('%s is refused', (store, cause) => {
  expect(thrownBy(() => storeIn(store)).message).toContain(cause);
});

test.each([
  ['etcd', 'v3.5.21', 'v3.5.33', undefined],
  ['etcd', 'v3.5.21', 'v3.6.0', undefined],
  ['etcd', 'v3.5.21', 'v3.7.4', 'etcd goes up one minor at a time, so name a 3.6 first'],
  ['etcd', 'v3.5.21', 'v3.5.20', 'a store cannot go down a version'],
  ['etcd', 'v3.7.4', 'v3.8.0', 'this Baton knows etcd up to 3.7'],
  ['etcd', undefined, 'v3.4.16', 'a new etcd must be 3.5 or later'],
  ['kine', 'v15.9.0', '15.10', undefined],
  ['kine', 'v15.9.0', '18', undefined],
  ['kine', 'v15.9.0', '15.8', 'a store cannot go down a version'],
  ['kine', 'v15.9.0', '14', 'a store cannot go down a version'],
])('%s from %s to %s: %s', (kind, running, version, problem) => {
  expect(versionProblem({ kind, version }, running)).toBe(problem);
});

test("any history gives rows that kine's compaction reduces to each key's last value", () => {
  const write = fc.record({ key: fc.constantFrom('/a', '/b', '/c'), deletes: fc.boolean(), step: fc.nat(2) });
  fc.assert(
    fc.property(fc.array(write), (writes) => {
      const [rows, wanted] = [new Rows(), new Map()];
      let revision = 1;
      const table = writes.flatMap(({ key, deletes, step }, at) => {
        revision += step;
        if (deletes) wanted.delete(key);
        else wanted.set(key, `${at}`);
        return rows.of({ revision, key, value: deletes ? undefined : Buffer.from(`${at}`), seconds: 0 });
      });
      table.push(...rows.last(0).slice(0, -1));

      expect(new Set(table.map(([id]) => id)).size).toBe(table.length);
      expect(new Set(table.map((row) => `${row[1]} ${row[5]}`)).size).toBe(table.length);
      const left = table.filter(([id, , , deleted]) => !deleted && !table.some((row) => row[5] === id));
      expect(left.map((row) => [row[1], `${row[7]}`]).sort()).toEqual([...wanted].sort());
    }),
    seeded,
  );
});

test('messages are whole wherever their stream is cut', async () => {
  await fc.assert(
    fc.asyncProperty(fc.array(fc.uint8Array()), fc.integer({ min: 1, max: 30 }), async (messages, size) => {
      const bytes = Buffer.concat(messages.map((each) => framed(Buffer.from(each))));
      const chunks = Array.from({ length: Math.ceil(bytes.length / size) }, (_, at) =>
        bytes.subarray(at * size, (at + 1) * size),
      );
      const found = [];
      for await (const message of messagesIn(Readable.from(chunks))) found.push(Uint8Array.from(message));
      expect(found).toEqual(messages);
    }),
    seeded,
  );
});
