// What a change of store does to a database of the user's, as its next store or as its former.
import type { ClusterSpec } from '../../../contract/cluster.ts';
import { BatonError, messageOf } from '../../../system/errors.ts';
import type { Slot } from '../../members/slot.ts';
import { leftMark, markKey, queryContents } from '../contents.ts';
import { readDsn } from '../dsn.ts';
import { idOf } from '../identity.ts';
import { databaseOf } from '../kine.ts';
import { isAbsence, queryDsn } from '../query.ts';
import { changeIn } from './other-store.ts';

const unlessAbsent = (error: unknown): Promise<never[]> =>
  isAbsence(error) ? Promise.resolve([]) : Promise.reject(error);

/** Refuses a database that holds anything but what kine writes as it starts, or what this cluster has once left there. */
export async function requireVacant({ host, record }: Slot, dsnFile: string): Promise<void> {
  const dsn = readDsn(dsnFile);
  const anyData = "SELECT FROM kine WHERE name LIKE '/%' AND name <> '/registry/health' LIMIT 1";
  const [rows, { mark }] = await Promise.all([
    queryDsn(dsn, anyData).catch(unlessAbsent),
    queryContents(dsn),
  ]).catch((error) => {
    throw new BatonError(
      'NotAnswering',
      `store.dsnFile: the database in ${dsnFile} cannot be read: ${messageOf(error)}`,
    );
  });
  if (rows.length > 0 && mark !== leftMark(idOf(host.layout, record)))
    throw new BatonError(
      'WrongStore',
      `store.dsnFile: the database in ${dsnFile} is not empty. Name an empty one, or drop its table kine if nothing needs that`,
    );
}

/** The file may have been edited since the change began, and may now name any database, even the one that serves. */
function dsnIn(other: Slot): string | undefined {
  const { dsnFile } = other.spec.store;
  if (dsnFile && databaseOf(dsnFile) !== changeIn(other.record).other.database)
    throw new BatonError('WrongStore', `${dsnFile} names another database than when the change began`);
  return dsnFile && readDsn(dsnFile);
}

/** Only for a next store, which `requireVacant` has passed. */
export async function emptyDatabase(next: Slot): Promise<void> {
  const dsn = dsnIn(next);
  if (dsn) await queryDsn(dsn, 'DROP TABLE IF EXISTS kine').catch(unlessAbsent);
}

/** Changes the mark in a database that the cluster has left, so that no recovery takes its data for the present. */
export async function markAsLeft(slot: Slot, { dsnFile }: ClusterSpec['store']): Promise<void> {
  if (!dsnFile) return;
  const [own, left] = [idOf(slot.host.layout, slot.record), leftMark(idOf(slot.host.layout, slot.record))];
  await queryDsn(
    readDsn(dsnFile),
    'UPDATE kine SET value = $1 WHERE name = $2 AND position($3::bytea IN value) = 1',
    [Buffer.from(left), markKey, Buffer.from(own)],
  ).catch(unlessAbsent);
}

export async function leaveDatabase(former: Slot): Promise<void> {
  if (dsnIn(former)) await markAsLeft(former, former.spec.store);
}
