// Takes a cluster with 5,000 objects through changes under load, and compares each with a plain roll.
import { Load, standardMix } from '../../shared/kube/load/load.ts';
import { sleep, unlessAborted } from '../../shared/system/time.ts';
import { keyNamed } from '../support/etcd.ts';
import { userFile } from '../support/identity.ts';
import { etcdMinors } from '../support/programs.ts';
import { supportedVersions } from '../support/upstream.ts';
import { fill } from './objects.ts';
import { styles } from './ratio.ts';
import { cluster, interrupted } from './stage.ts';

const encryption = {
  apiVersion: 'apiserver.config.k8s.io/v1',
  kind: 'EncryptionConfiguration',
  resources: [{ resources: ['secrets'], providers: [{ aescbc: { keys: [keyNamed('bench')] } }] }],
};

async function underLoad(baton, work) {
  interrupted.throwIfAborted();
  const load = await Load.start(baton.endpoint(cluster), standardMix);
  try {
    await unlessAborted(work(), interrupted);
    return await load.finish();
  } finally {
    load.abandon();
  }
}

/** Each part has clients of its own, since a `--finish` or a `finalize` is meant to lock the earlier ones out. */
async function measure(baton, what, parts) {
  const total = { requests: 0, failed: 0, gapMs: 0 };
  for (const part of parts) {
    const counts = await underLoad(baton, part);
    total.requests += counts.requests;
    total.failed += counts.failures + counts.lostWrites + counts.missedEvents + counts.relists;
    total.gapMs = Math.max(total.gapMs, counts.longestGapMs);
    console.error(`${what}: ${JSON.stringify(counts)}`);
  }
  return total;
}

/** Each change is its name, its target in milliseconds, and its parts. */
async function rowsOf(baton, roll, changes) {
  const plain = await measure(baton, 'A plain roll', [roll]);
  const rows = [];
  for (const [what, mostMs, parts] of changes) {
    const { requests, failed, gapMs } = await measure(baton, what, parts);
    rows.push({
      what: `Longest gap: ${what}`,
      baseline: 'a plain roll',
      medians: `${gapMs} / ${plain.gapMs} ms`,
      result: `${styles.times(gapMs / plain.gapMs)}; ${failed} of ${requests} failed`,
      target: `${mostMs} ms; none failed`,
      verdict: failed === 0 && gapMs <= mostMs ? 'met' : 'MISSED',
      rounds: { ours: [gapMs], theirs: [plain.gapMs] },
    });
  }
  return rows;
}

export const [etcd, nextEtcd] = etcdMinors.slice(-2);

export async function startChanges(stage) {
  const baton = await stage.baton(undefined, { config: { bounds: { watch: '0s' } } });
  const spec = {
    name: cluster,
    version: supportedVersions.at(-1),
    store: { kind: 'etcd', version: etcd },
    encryption: { configFile: userFile(baton, 'encryption.yaml', JSON.stringify(encryption)) },
  };
  await baton.apply(spec);
  // Pods need the service account, which a controller makes.
  await sleep(4000);
  await fill(baton, 5000);

  // Without --force, data under a key that only the host has would not leave the host.
  const apply = (change) => () => baton.apply(Object.assign(spec, change), '--now', '--force');
  const command =
    (verb, ...rest) =>
    () =>
      baton.json(verb, cluster, ...rest, '--now');
  return { baton, apply, command, rowsOf: (changes) => rowsOf(baton, command('roll'), changes) };
}
