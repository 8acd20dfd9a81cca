import { writeFileSync } from 'node:fs';

/**
 * A stand-in for a user's cloud controller manager. It prints what it was given, and then its ready
 * mark. With `--never-ready` it waits instead.
 */
export function writeCloudProvider(path) {
  const script = `#!/bin/sh
echo "given $CLUSTER_NAME $KUBECONFIG $NODES_FILE"
if [ "$1" = --never-ready ]; then echo 'waiting for the cloud'; else echo '{"phase":"Ready"}'; fi
exec sleep infinity
`;
  writeFileSync(path, script, { mode: 0o755 });
  return path;
}
