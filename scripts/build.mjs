import { chmodSync, rmSync } from 'node:fs';
import { build } from 'esbuild';

rmSync('dist', { recursive: true, force: true });
await build({
  entryPoints: {
    baton: 'cli/main.ts',
    index: 'shared/index.ts',
    relay: 'services/front-agent/relay/main.ts',
    terminator: 'services/front-agent/terminator/main.ts',
    bridge: 'services/slot-placer/bridge/main.ts',
    supervisor: 'shared/host/supervisor/main.ts',
  },
  outdir: 'dist',
  bundle: true,
  // Each command and service loads only its own chunks.
  splitting: true,
  format: 'esm',
  platform: 'node',
  target: 'node20.19',
  sourcemap: true,
  // A process keeps its source in memory. Names stay, for stack traces.
  minifyWhitespace: true,
  minifySyntax: true,
  legalComments: 'linked',
  external: ['pg-native'],
  banner: {
    js: "import { createRequire as bundleRequire } from 'node:module'; const require = bundleRequire(import.meta.url);",
  },
  logLevel: 'warning',
});
// One script with its styles, since an install copies scripts alone.
await build({
  entryPoints: { page: 'dashboard/page/main.tsx' },
  outdir: 'dist',
  bundle: true,
  format: 'esm',
  target: 'es2022',
  minify: true,
  loader: { '.css': 'text' },
  logLevel: 'warning',
});

chmodSync('dist/baton.js', 0o755);
