/** Has a mirror say, as dl.k8s.io does, that these are the newest patches of their minors. */
export function markStable(mirror, ...versions) {
  for (const version of versions)
    mirror.files.set(
      `/dl.k8s.io/release/stable-${version.slice(1).split('.', 2).join('.')}.txt`,
      `${version}\n`,
    );
}
