import { randomUUID } from 'node:crypto';
import type { ClusterRecord } from '../../host/record.ts';
import { BatonError } from '../../system/errors.ts';
import { sleep } from '../../system/time.ts';
import { isAbsence, isPassing, queryDsn } from './query.ts';

/** A leader renews its lease every two seconds, and an apiserver its own every ten. */
const silenceMs = 11_000;

export interface Owner {
  mark: string;
  host: string;
}

/** Which host may run a cluster on the user's database. It has no owner until a cluster is first recovered. */
export interface Ownership {
  read(): Promise<Owner | undefined>;
  take(owner: Owner): Promise<void>;
  /** What the database shows of a cluster. */
  observe(signal: AbortSignal): Promise<'empty' | 'silent' | 'written'>;
}

export function ownershipIn(dsn: () => string): Ownership {
  const rowsOf = <Row extends object>(sql: string): Promise<Row[]> =>
    queryDsn<Row>(dsn(), sql).catch((error) => (isAbsence(error) ? [] : Promise.reject(error)));
  const revision = async (): Promise<string | undefined> =>
    (await rowsOf<{ id: string }>('SELECT id FROM kine ORDER BY id DESC LIMIT 1'))[0]?.id;

  return {
    read: async () =>
      (await rowsOf<Owner>('SELECT mark, host FROM baton_owner ORDER BY turn DESC LIMIT 1'))[0],
    async take({ mark, host }) {
      await queryDsn(
        dsn(),
        'CREATE TABLE IF NOT EXISTS baton_owner (turn serial PRIMARY KEY, mark text NOT NULL, host text NOT NULL, since timestamptz DEFAULT now())',
      );
      await queryDsn(dsn(), 'INSERT INTO baton_owner (mark, host) VALUES ($1, $2)', [mark, host]);
    },
    async observe(signal) {
      const first = await revision();
      if (first === undefined) return 'empty';
      for (let waited = 0; waited < silenceMs; waited += 1000) {
        await sleep(1000, signal);
        if ((await revision()) !== first) return 'written';
      }
      return 'silent';
    },
  };
}

/** The host that has taken the cluster over, if one has. It throws while the database cannot say. */
export async function usurperOf(
  ownership: Ownership | undefined,
  record: ClusterRecord,
): Promise<string | undefined> {
  const owner = await ownership
    ?.read()
    .catch((error) => (isPassing(error) ? Promise.reject(error) : undefined));
  return owner && owner.mark !== record.owner ? owner.host : undefined;
}

export async function requireOurs(ownership: Ownership | undefined, record: ClusterRecord): Promise<void> {
  const usurper = await usurperOf(ownership, record);
  if (usurper) throw new BatonError('Moved', `${record.name} was recovered on host ${usurper}`);
}

/** The mark under which a new cluster may run on a database, which may be one that a cluster was once recovered on. */
export async function markForNew(
  ownership: Ownership,
  host: string,
  signal: AbortSignal,
): Promise<string | undefined> {
  // If Postgres is away, kine's gate will say so.
  const owner = await ownership.read().catch(() => undefined);
  if (!owner || owner.host === host) return owner?.mark;
  if ((await ownership.observe(signal)) === 'written')
    throw new BatonError(
      'Moved',
      `store.dsnFile: a cluster runs on that database, and was recovered on host ${owner.host}`,
    );
  const mark = randomUUID();
  await ownership.take({ mark, host });
  return mark;
}
