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
    return hash.split('/').slice(1).filter(Boolean).map(decodeURIComponent);
  } catch {
    return [];
  }
}
