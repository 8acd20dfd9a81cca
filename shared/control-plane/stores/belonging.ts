// Decides whether a store is a cluster's own.
import { type Contents, leftMark, markIn } from './contents.ts';

/** What is known of a cluster, apart from its store. */
export interface Claim {
  id: string;
  /** Its client CA, as PEM. */
  clientCa?: string;
  /** Whether its server keeps namespaces where Kubernetes does. A custom server may not. */
  keepsNamespaces: boolean;
  /** Whether it has yet to serve for the first time. */
  isNew: boolean;
  /** Whether its store must have the mark, since that was written and no restore has replaced the data. */
  wasMarked: boolean;
  /** For a new cluster: the id and host of one whose store it may take over, or true for any, as in an adoption. */
  succeeds?: string | true;
}

export type Belonging =
  /** `unmarked` is the cluster's own too, and is still to get its mark. */
  { is: 'marked' | 'unmarked' } | { is: 'empty' | 'foreign'; why: string };

/** Whether the store's last server had the cluster's client CA. Undefined if that cannot be told. */
function showsCa({ authentication }: Contents, { clientCa }: Claim): boolean | undefined {
  const compact = (text: string): string => text.replace(/\s/g, '');
  const body = /-----BEGIN CERTIFICATE-----([^-]+)/.exec(clientCa ?? '')?.[1];
  if (!body || !authentication || authentication.startsWith('k8s:enc:')) return undefined;
  return compact(authentication).includes(compact(body));
}

export function belongingOf(contents: Contents, claim: Claim): Belonging {
  const { id, name, host } = markIn(contents);
  const { isNew, succeeds } = claim;
  if (id === leftMark(claim.id))
    return { is: 'foreign', why: 'has only what the cluster left there when its store was changed' };
  if (id && id !== claim.id) {
    if (isNew && (succeeds === true || succeeds === `${id} ${host}`)) return { is: 'unmarked' };
    const whose = name && host ? `${name} of host ${host}` : 'one';
    return { is: 'foreign', why: `holds another cluster: ${whose}, with id ${id}` };
  }
  const isEmpty = !contents.hasObjects && (claim.keepsNamespaces || (!id && claim.wasMarked));
  if (isEmpty && !isNew) return { is: 'empty', why: 'is empty' };
  if (id) return { is: 'marked' };

  const isOwn = isNew
    ? !contents.hasObjects || succeeds === true || showsCa(contents, claim)
    : (showsCa(contents, claim) ?? !claim.wasMarked);
  return isOwn ? { is: 'unmarked' } : { is: 'foreign', why: 'holds the objects of another cluster' };
}
