import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';

const root = join(import.meta.dirname, '../..');

test('only one module can remove data, keys or backups', () => {
  const removers = ['cli', 'services', 'shared']
    .flatMap((dir) => readdirSync(join(root, dir), { recursive: true }).map((file) => join(dir, file)))
    .filter((file) => /\.tsx?$/.test(file))
    .filter((file) => /\b(rm|unlink)(Sync)?\(/.test(readFileSync(join(root, file), 'utf8')));
  expect(removers.sort()).toEqual(
    [
      'shared/host/removal.ts',
      // Sockets, pipes, the entries of dead processes, and a file's own draft.
      'services/front-agent/control.ts',
      'services/front-agent/terminator/arrivals.ts',
      'shared/host/relay/socket-path.ts',
      'shared/host/local-calls.ts',
      'shared/host/processes.ts',
      'shared/system/runner/systemd.ts',
      'shared/system/files.ts',
      // Baton's own releases and units, and programs that can be fetched again.
      'shared/host/install/release.ts',
      'shared/host/install/uninstall.ts',
      'shared/host/supervisor/units.ts',
      'shared/tools/cache.ts',
      'shared/tools/tree.ts',
    ].sort(),
  );
});
