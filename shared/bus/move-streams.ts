import { shellWord } from '../system/shell.ts';
import { accountNames } from './accounts.ts';
import { resultStreams } from './roles.ts';

/** A script for the NATS machine, which may have no Baton. nats-server looks for a stream in its account's directory alone. */
export function moveStreamsScript(storeDir: string): string {
  return `#!/bin/sh
# Moves Baton's streams from the global account to the accounts that nats.conf gives them. Run it in this
# directory, as the server's user, while the server is stopped. It does nothing if there is nothing to move.
set -eu
store=${shellWord(storeDir)}/jetstream
for old in "$store"/'$G'/streams/BATON_* "$store"/'$G'/streams/KV_BATON_*; do
  [ -d "$old" ] || continue
  case \${old##*/} in
    ${resultStreams.join(' | ')}) account=${accountNames.results} ;;
    *) account=${accountNames.scheduler} ;;
  esac
  new=$store/$account/streams/\${old##*/}
  if [ -e "$new" ]; then
    echo "both $old and $new exist: move away the one that you do not want" >&2
    exit 1
  fi
  mkdir -p "\${new%/*}"
  mv "$old" "$new"
done
`;
}
