// What clients notice when a cluster's store changes.
import { userFile } from '../../support/identity.ts';
import { startPostgres } from '../../support/postgres.ts';
import { postgresMajors, programsOf } from '../../support/programs.ts';
import { etcd, nextEtcd, startChanges } from '../changes.ts';
import { cluster } from '../stage.ts';

export async function run(stage) {
  const { baton, apply, rowsOf } = await startChanges(stage);
  const postgres = await startPostgres(await programsOf('postgres'), 'bench');
  stage.defer(() => baton.json('delete', cluster).finally(() => postgres.stop()));
  const store = (wanted) => [apply({ store: wanted })];
  const dsnFile = userFile(baton, 'dsn', postgres.dsn(cluster));
  const { old, new: next } = postgresMajors;
  return rowsOf([
    [`etcd ${etcd} to ${nextEtcd}`, 1000, store({ kind: 'etcd', version: nextEtcd })],
    [`etcd to Postgres ${old}`, 3000, store({ kind: 'kine', version: old })],
    [`Postgres ${old} to ${next}`, 3000, store({ kind: 'kine', version: next })],
    ["Baton's Postgres to the user's", 3000, store({ kind: 'kine', dsnFile })],
    ["The user's Postgres to etcd", 3000, store({ kind: 'etcd' })],
  ]);
}
