import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

export const workloadsImageName = 'localhost/workloads:test';

/** Node, with the programs of this directory as /webhook-main.mjs and /client-main.mjs. */
export const workloadsImage = {
  names: [workloadsImageName],
  programs: { '/usr/local/bin/node': process.execPath },
  finish: (outdir) =>
    build({
      entryPoints: ['webhook-main.ts', 'client-main.ts'].map((name) =>
        fileURLToPath(new URL(name, import.meta.url)),
      ),
      format: 'esm',
      outExtension: { '.js': '.mjs' },
      outdir,
    }),
};
