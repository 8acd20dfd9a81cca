// Reads the few keys that tell whose a store is, and writes the mark.
import { encode, fieldOf, numberOf } from '../../kube/protobuf.ts';
import type { Call } from './grpc.ts';
import { isAbsence, queryDsn } from './query.ts';

/** This key is under Kubernetes's prefix, so that it goes wherever the objects go. No resource can have this path. */
export const markKey = '/registry/baton/cluster';
export const namespacesPrefix = '/registry/namespaces/';
const afterNamespaces = '/registry/namespaces0';
/** Every apiserver publishes its client CA here. */
const authenticationKey = '/registry/configmaps/kube-system/extension-apiserver-authentication';

/** What a cluster writes into its store. A mark that a person has written has only the id. */
export interface Mark {
  id?: string;
  name?: string;
  host?: string;
  /** What last served on the store, and the minor that it emulated. */
  version?: string;
  emulates?: string;
}

export const formatMark = ({ id, name, host, version, emulates }: Mark): string =>
  [id, name, host, version, emulates].join(' ').trim();

/** The mark in a database from which the cluster has moved to another store. */
export const leftMark = (id: string): string => `left:${id}`;

export function markIn({ mark }: Contents): Mark {
  const [id, name, host, version, emulates] = mark?.trim().split(' ') ?? [];
  return { id, name, host, version, emulates };
}

export interface Contents {
  /** A `Mark` as text. */
  mark?: string;
  markRevision?: number;
  hasObjects: boolean;
  /** There is not even a table. */
  isAbsent?: boolean;
  /** The value of `authenticationKey`. */
  authentication?: string;
}

/** Through etcd's protocol, as a server would see them. */
export async function readContents(call: Call): Promise<Contents> {
  const [mark, namespace, authentication] = await Promise.all(
    [{ 1: markKey }, { 1: namespacesPrefix, 2: afterNamespaces, 3: 1 }, { 1: authenticationKey }].map(
      async (range) => fieldOf(await call('KV/Range', encode(range)), 2),
    ),
  );
  return {
    mark: fieldOf(mark, 5)?.toString(),
    markRevision: numberOf(mark, 3),
    hasObjects: namespace !== undefined,
    authentication: fieldOf(authentication, 5)?.toString(),
  };
}

/** A key's text, and the revision at which it was written. For a key that does not exist, that is 0. */
export interface Entry {
  text?: string;
  revision: number;
}

/** A consistent read, which a member of etcd answers only within a quorum. */
export async function readKey(call: Call, key: string): Promise<Entry> {
  const found = fieldOf(await call('KV/Range', encode({ 1: key })), 2);
  return { text: fieldOf(found, 5)?.toString(), revision: numberOf(found, 3) ?? 0 };
}

/** Writes a key, unless it has been written since that revision. Returns whether it did. */
export async function writeKey(call: Call, key: string, text: string, revision = 0): Promise<boolean> {
  const byModRevision = 2;
  const transaction = encode({
    1: encode({ 2: byModRevision, 3: key, 6: revision }),
    2: encode({ 2: encode({ 1: key, 2: text }) }),
    3: encode({ 1: encode({ 1: key }) }),
  });
  return numberOf(await call('KV/Txn', transaction), 2) === 1;
}

/** Writes the mark, unless another host has done so since `seen` was read. Returns whether it did. */
export const writeMark = (call: Call, mark: string, seen: Contents): Promise<boolean> =>
  writeKey(call, markKey, mark, seen.markRevision);

const latest = (name: string): string =>
  `(SELECT CASE WHEN deleted = 0 THEN value END FROM kine WHERE name = ${name} ORDER BY id DESC LIMIT 1)`;

/** From kine's table, without a kine, which would make the database and the table if they were missing. */
export async function queryContents(dsn: string): Promise<Contents> {
  const [row] = await queryDsn<{ mark: Buffer | null; authentication: Buffer | null; objects: boolean }>(
    dsn,
    `SELECT ${latest('$1')} AS mark, ${latest('$2')} AS authentication,
      EXISTS (SELECT FROM kine WHERE name LIKE $3) AS objects`,
    [markKey, authenticationKey, `${namespacesPrefix}%`],
  ).catch((error) => (isAbsence(error) ? [] : Promise.reject(error)));
  return {
    mark: row?.mark?.toString(),
    hasObjects: row?.objects ?? false,
    isAbsent: !row,
    authentication: row?.authentication?.toString(),
  };
}
