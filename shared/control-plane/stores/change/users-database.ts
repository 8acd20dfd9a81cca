// What a change of store does to a database of the user's, as its next store or as its former.
import type { LeftDatabase } from '../../../host/record.ts';
import { BatonError, messageOf } from '../../../system/errors.ts';
import type { Slot } from '../../members/slot.ts';
import { leftMark, markIn, markKey, queryContents } from '../contents.ts';
import { readDsn } from '../dsn.ts';
import { idOf } from '../identity.ts';
import { databaseOf } from '../kine.ts';
import { ownershipIn, usurperOf } from '../ownership.ts';
import { isAbsence, queryDsn } from '../query.ts';
import { changeIn } from './other-store.ts';

const unlessAbsent = (error: unknown): Promise<never[]> =>
  isAbsence(error) ? Promise.resolve([]) : Promise.reject(error);

/** Refuses a database that holds anything but what kine writes as it starts, or what this cluster has once left there. */
export async function requireVacant({ host, record }: Slot, dsnFile: string): Promise<void> {
  const [dsn, id] = [readDsn(dsnFile), idOf(host.layout, record)];
  const anyData = "SELECT FROM kine WHERE name LIKE '/%' AND name <> '/registry/health' LIMIT 1";
  const where = `store.dsnFile: the database in ${dsnFile}`;
  const [rows, contents] = await Promise.all([
    queryDsn(dsn, anyData).catch(unlessAbsent),
    queryContents(dsn),
  ]).catch((error) => {
    throw new BatonError('NotAnswering', `${where} cannot be read: ${messageOf(error)}`);
  });
  if (rows.length === 0 || contents.mark === leftMark(id)) return;
  throw new BatonError(
    'WrongStore',
    markIn(contents).id === id
      ? `${where} already has this cluster's data, so it may be the one that serves. To reach that under another name, edit the present file and roll the cluster`
      : `${where} is not empty: name an empty one`,
  );
}

/** The DSN, unless its file has been edited since and names another database, or another host has taken the database over. */
async function dsnIfStillOurs(
  { record }: Slot,
  { dsnFile, database, owner }: Partial<LeftDatabase>,
): Promise<string | undefined> {
  if (!dsnFile || databaseOf(dsnFile) !== database) return undefined;
  const dsn = readDsn(dsnFile);
  return (await usurperOf(
    ownershipIn(() => dsn),
    { ...record, owner },
  ))
    ? undefined
    : dsn;
}

const dsnOfNext = (next: Slot): Promise<string | undefined> =>
  dsnIfStillOurs(next, { ...changeIn(next.record).other, dsnFile: next.spec.store.dsnFile });

/** Removes what the cluster has once left in its next database, which `requireVacant` has just passed. */
export async function clearNext(next: Slot): Promise<void> {
  const { dsnFile } = next.spec.store;
  const dsn = await dsnOfNext(next);
  if (dsn) await queryDsn(dsn, 'TRUNCATE kine').catch(unlessAbsent);
  else if (dsnFile)
    throw new BatonError('WrongStore', `${dsnFile} names another database than when the change began`);
}

/** The comment on the table that this change fills. It has only digits, letters, spaces and hyphens. */
export const copyLabel = ({ record }: Slot): string => `Filled by Baton in change ${changeIn(record).id}`;

/** Removes a copy that was never used. A host may get to this weeks later, when the table has long had another use. */
export async function clearUnused(next: Slot): Promise<void> {
  const dsn = await dsnOfNext(next);
  const clear = `DO $$ BEGIN
    IF obj_description('kine'::regclass, 'pg_class') = '${copyLabel(next)}' THEN
      TRUNCATE kine;
      COMMENT ON TABLE kine IS NULL;
    END IF;
  END $$`;
  if (dsn) await queryDsn(dsn, clear).catch(unlessAbsent);
}

export async function markAsLeft(serving: Slot, left: LeftDatabase): Promise<void> {
  const { dsnFile } = serving.spec.store;
  const dsn = await dsnIfStillOurs(serving, left);
  if (!dsn || (dsnFile && databaseOf(dsnFile) === left.database)) return;
  const id = idOf(serving.host.layout, serving.record);
  const mark = 'UPDATE kine SET value = $1 WHERE name = $2 AND position($3::bytea IN value) = 1';
  await queryDsn(dsn, mark, [Buffer.from(leftMark(id)), markKey, Buffer.from(id)]).catch(unlessAbsent);
}
