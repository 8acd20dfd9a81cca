const link = (...parts: string[]): string => `#/${parts.map(encodeURIComponent).join('/')}`;

export const links = {
  clusters: link(),
  cluster: (name: string): string => link('clusters', name),
  roll: (cluster: string, id: string): string => link('clusters', cluster, id),
  history: link('history'),
  fleets: link('fleets'),
};

export function partsOf(hash: string): string[] {
  try {
    return hash.replace(/\?.*/, '').split('/').slice(1).filter(Boolean).map(decodeURIComponent);
  } catch {
    return [];
  }
}

const filters = (): URLSearchParams => new URLSearchParams(/\?.*/.exec(location.hash)?.[0]);

/** A page's filters are part of its address, so that they survive a reload and go with a link. */
export const filterOf = (name: string): string => filters().get(name) ?? '';

/** The present page with one filter changed. An empty value removes the filter. */
export function withFilter(name: string, value: string): string {
  const query = filters();
  if (value) query.set(name, value);
  else query.delete(name);
  return link(...partsOf(location.hash)) + (query.size > 0 ? `?${query}` : '');
}
