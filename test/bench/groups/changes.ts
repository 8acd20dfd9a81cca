// What clients notice when the keys, the addresses or the store of a cluster with 5,000 objects change.
import { Load, standardMix } from '../../../shared/kube/load/load.ts';
import { findFreePort } from '../../../shared/system/ports.ts';
import { sleep } from '../../../shared/system/time.ts';
import { keyNamed } from '../../support/etcd.ts';
import { userFile } from '../../support/identity.ts';
import { startPostgres } from '../../support/postgres.ts';
import { etcdMinors, postgresMajors, programsOf } from '../../support/programs.ts';
import { supportedVersions } from '../../support/upstream.ts';
import { fill } from '../objects.ts';
import { styles } from '../ratio.ts';
import { cluster, interrupted } from '../stage.ts';

const encryption = {
  apiVersion: 'apiserver.config.k8s.io/v1',
  kind: 'EncryptionConfiguration',
  resources: [{ resources: ['secrets'], providers: [{ aescbc: { keys: [keyNamed('bench')] } }] }],
};

async function underLoad(baton, work) {
  interrupted.throwIfAborted();
  const load = await Load.start(baton.endpoint(cluster), standardMix);
  try {
    await work();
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

export async function run(stage) {
  const baton = await stage.baton(undefined, { config: { bounds: { watch: '0s' } } });
  const postgres = await startPostgres(await programsOf('postgres'), 'bench');
  stage.defer(async () => {
    await baton.json('delete', cluster);
    await postgres.stop();
  });
  const [etcd, nextEtcd] = etcdMinors.slice(-2);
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
  const rotate = (of) => [command('rotate', of), command('rotate', of, '--finish', '--force')];
  const store = (wanted) => [apply({ store: wanted })];
  const move = apply({ port: await findFreePort(), advertiseAddress: '198.51.100.7' });
  const dsnFile = userFile(baton, 'dsn', postgres.dsn(cluster));
  const changes = [
    ['The CAs', 1000, rotate('ca')],
    ['The service-account key', 1000, rotate('service-account')],
    ['The encryption key', 1000, rotate('encryption')],
    ['The port and the advertised address', 1000, [move, command('finalize')]],
    [`etcd ${etcd} to ${nextEtcd}`, 1000, store({ kind: 'etcd', version: nextEtcd })],
    [`etcd to Postgres ${postgresMajors.old}`, 3000, store({ kind: 'kine', version: postgresMajors.old })],
    [
      `Postgres ${postgresMajors.old} to ${postgresMajors.new}`,
      3000,
      store({ kind: 'kine', version: postgresMajors.new }),
    ],
    ["Baton's Postgres to the user's", 3000, store({ kind: 'kine', dsnFile })],
    ["The user's Postgres to etcd", 3000, store({ kind: 'etcd' })],
  ];

  const plain = await measure(baton, 'A plain roll', [command('roll')]);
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
    });
  }
  return rows;
}
