// @module-tag real

// The new slot must read every object that the old one can, in a cluster of any size.
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { proveResources } from '../../services/tenant-watcher/proof/resources.ts';
import { slotApi } from '../../shared/host/access.ts';
import { using } from '../../shared/kube/api.ts';
import { wholeRead } from '../../shared/kube/readable.ts';
import { awaitExit } from '../../shared/system/signals.ts';
import { notes, smallStack, untouched } from '../support/cluster.ts';
import { keyNamed, storedObject, writeToEtcd } from '../support/etcd.ts';
import { userFile } from '../support/identity.ts';
import { Installation, versions } from '../support/installation.ts';

const cluster = 'prod';
const [newKey, oldKey] = ['new', 'old'].map(keyNamed);
let baton;

function specWith(keys, more = {}) {
  const configFile = userFile(baton, 'encryption.yaml', {
    apiVersion: 'apiserver.config.k8s.io/v1',
    kind: 'EncryptionConfiguration',
    resources: [{ resources: ['secrets', 'configmaps', 'events'], providers: [{ aescbc: { keys } }] }],
  });
  return { name: cluster, version: versions.new, stack: smallStack, encryption: { configFile }, ...more };
}

beforeAll(async () => {
  baton = await Installation.start({ bounds: { watch: '0s', gate: '45s' } });
  await baton.apply(specWith([newKey, oldKey]));
});
afterAll(() => baton?.destroy());

async function plant(...entries) {
  await writeToEtcd(baton, cluster, entries);
  onTestFinished(() =>
    writeToEtcd(
      baton,
      cluster,
      entries.map(([key]) => [key]),
    ),
  );
}

function rollWithout(key) {
  specWith([newKey, oldKey].filter((each) => each !== key));
  onTestFinished(() => void specWith([newKey, oldKey]));
  return baton.roll(cluster);
}

/** What the proof of the resources asks of the serving slot. */
function costOfProof() {
  const cost = { requests: 0, bytes: 0 };
  return using(slotApi(baton.layout, baton.record(cluster)), async (api) => {
    const fetch = api.fetch.bind(api);
    api.fetch = async (...request) => {
      const answer = await fetch(...request);
      cost.requests++;
      cost.bytes += answer.body.length;
      return answer;
    };
    const { signal } = new AbortController();
    expect(await proveResources({ old: api, fresh: api, reachesPods: true, signal })).toEqual([]);
    return cost;
  });
}

describe('in a small cluster', () => {
  it('a Secret under a dropped key keeps the new server from starting, and the report names the resource', {
    tags: 'ci',
  }, async () => {
    await plant(storedObject('Secret', 'forgotten', oldKey));
    expect(await untouched(baton, cluster, () => rollWithout(oldKey))).toMatchObject({
      outcome: 'aborted',
      errorCode: 'GateFailed',
      error: expect.stringMatching(/bounds\.gate.*\/api\/v1\/secrets.*removed an encryption key/),
    });
  });

  it('an object that the old slot cannot read either, and an API that the file turns off, stop no roll', async () => {
    await plant(
      storedObject('ConfigMap', 'a-good-one', newKey),
      storedObject('ConfigMap', 'spoilt', keyNamed('lost')),
    );
    // Until its next start, the old server answers lists from the cache that it already has.
    await awaitExit(baton.member(cluster, 'kube-apiserver').instance, 0);
    await expect.poll(() => baton.kube(cluster, wholeRead(notes)).catch(({ status }) => status)).toBe(429);
    const { report } = await baton.apply(
      specWith([newKey, oldKey], { args: { apiserver: ['--runtime-config=batch/v1=false'] } }),
    );
    expect(report.outcome).toBe('succeeded');
    expect(report.warnings).toContainEqual(expect.stringContaining('neither slot serves /api/v1/configmaps'));
  });
});

describe('among 50,000 objects', () => {
  const many = (kind, length) =>
    Array.from({ length }, (_, index) => storedObject(kind, `n-${index}`, newKey));
  const caughtUp = (name) =>
    expect
      .poll(() => baton.kube(cluster, `${notes}?resourceVersion=0&fieldSelector=metadata.name=${name}`))
      .toHaveProperty('items.length', 1);

  it('the proof makes the same requests, and gets the same bytes, as in an empty cluster', async () => {
    await writeToEtcd(baton, cluster, many('ConfigMap', 1));
    await caughtUp('n-0');
    const costWhenEmpty = await costOfProof();
    await writeToEtcd(baton, cluster, [...many('Event', 10_000), ...many('ConfigMap', 40_000)]);
    await caughtUp('n-39999');
    const { requests, bytes } = await costOfProof();
    expect(requests).toBe(costWhenEmpty.requests);
    // The revisions have more digits.
    expect(bytes).toBeLessThan(costWhenEmpty.bytes + 1000);
  });

  it('one ConfigMap and one Event under a dropped key abort the roll, which names both resources', async () => {
    await plant(
      storedObject('ConfigMap', 'n-5-forgotten', oldKey),
      storedObject('Event', 'n-9-forgotten', oldKey),
    );
    expect(await untouched(baton, cluster, () => rollWithout(oldKey))).toMatchObject({
      outcome: 'aborted',
      errorCode: 'GateFailed',
      error: expect.stringMatching(/\/api\/v1\/configmaps.*\/api\/v1\/events.*removed an encryption key/),
    });
    await baton.kube(cluster, `${notes}/n-5-forgotten`);
  });

  it('a key that no object needs any more can be dropped', async () => {
    const report = await rollWithout(oldKey);
    expect(report.outcome).toBe('succeeded');
    expect(report).not.toHaveProperty('warnings');
  });
});
