import { chmodSync, readFileSync, rmSync } from 'node:fs';
import { build } from 'esbuild';

const quickVerbs = JSON.parse(readFileSync('cli/quick-verbs.json', 'utf8'));

/** Describing a schema makes a copy of it, and only the reference pages and the library's users read the words. */
const withoutDescriptions = {
  name: 'without-descriptions',
  setup({ onLoad }) {
    onLoad({ filter: /\/shared\/contract\/.*\.ts$/ }, ({ path }) => ({
      loader: 'ts',
      // The line ends stay, for the source maps.
      contents: readFileSync(path, 'utf8').replace(
        /\.describe\(\s*('[^'\n]*'|"[^"\n]*"|\w+),?\s*\)/g,
        (call) => call.replace(/./g, ''),
      ),
    }));
  },
};

/** Puts an empty module in place of each import that `isNeedless` accepts. */
const without = (filter, isNeedless = () => true) => ({
  name: 'without',
  setup({ onResolve, onLoad }) {
    onResolve({ filter }, ({ path }) => (isNeedless(path) ? { path, namespace: 'empty' } : undefined));
    onLoad({ filter: /./, namespace: 'empty' }, () => ({ contents: '' }));
  },
});

// shared/bus/nkeys.ts does with Node's own cryptography what the NATS client would do with this library.
const withoutNkeys = without(/^nkeys\.js$/);
const withoutSlowVerbs = without(
  /^\.\/commands\//,
  (path) => !quickVerbs.some((verb) => path === `./commands/${verb}.ts`),
);

const forNode = {
  outdir: 'dist',
  bundle: true,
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
  plugins: [withoutNkeys, withoutDescriptions],
  logLevel: 'warning',
};

rmSync('dist', { recursive: true, force: true });
await build({ ...forNode, entryPoints: { baton: 'cli/launch.ts' }, banner: {} });
// Each command and service loads only its own chunks.
await build({
  ...forNode,
  entryPoints: {
    commands: 'cli/main.ts',
    bridge: 'services/slot-placer/bridge/main.ts',
    supervisor: 'shared/host/supervisor/main.ts',
  },
  splitting: true,
});
// Each of these is one file, which loads faster than dozens of chunks and has only what its entry point uses.
await build({
  ...forNode,
  entryPoints: {
    'quick-commands': 'cli/main.ts',
    relay: 'services/front-agent/relay/main.ts',
    terminator: 'services/front-agent/terminator/main.ts',
  },
  plugins: [...forNode.plugins, withoutSlowVerbs],
});
await build({ ...forNode, entryPoints: { index: 'shared/index.ts' }, plugins: [withoutNkeys] });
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
