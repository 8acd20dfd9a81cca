import type { ClusterSpec } from '../../contract/cluster.ts';
import { BatonError } from '../../system/errors.ts';
import type { ProcessId } from '../../system/procfs.ts';

/** All that an adoption will do. Making a plan changes nothing. */
export interface AdoptionPlan {
  spec: ClusterSpec;
  processes: (ProcessId & { name: string })[];
  /** What goes into the cluster's `pki/`: each file's name there, and where it is now. */
  keys: Record<string, string>;
  /** More for `pki/`, which no file holds yet: each name, and its text. */
  secrets?: Record<string, string>;
  /** Files that flags name outside the allowed directories: each copy's path, and where it is now. */
  copies: Record<string, string>;
  notes: string[];
  /** If the cluster has other servers: its UID, and the `ADDRESS:PORT` of those that Baton does not run. */
  several?: { uid: string; others: string[] };
  /** For a further host of an adopted cluster: the address that its old server advertises. */
  address?: string;
}

export function cannotAdopt(why: string): BatonError {
  return new BatonError('CannotAdopt', `${why}. Nothing was changed`);
}

/** A path as the operator knows it. Files are read through /proc, so that a container's are found too. */
export function shownPath(path: string): string {
  return path.replace(/^\/proc\/\d+\/root/, '');
}
