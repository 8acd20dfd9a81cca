import { readFile, rename, writeFile } from 'node:fs/promises';
import { join, posix } from 'node:path';
import * as z from 'zod';
import type { GoBuild } from './catalog.ts';
import type { Go } from './go.ts';
import { makePublicDir } from './tree.ts';

const download = z.object({
  Dir: z.string(),
  GoMod: z.string(),
  Origin: z.object({ Hash: z.string().optional() }).optional(),
});
export type Download = z.infer<typeof download>;

/** Fetches `MODULE@VERSION` into Go's cache, and says where it is. */
export async function downloadModule(go: Go, target: string): Promise<Download> {
  // Without -json a failure is one plain line, and the second call needs no network.
  await go.run(['mod', 'download', target]);
  return download.parse(JSON.parse(await go.run(['mod', 'download', '-json', target])));
}

/** A module of Baton's own that requires the makers' modules, so that their packages can be built. */
export interface GoModule extends Go {
  /** The flags for `go build`, `go test` and `go list`. Other flags would compile everything again. */
  flags: string[];
}

/** What a project needs beyond its requirements. */
export interface Extras {
  lines?: string[];
  tags?: string;
  /** Values for the linker to set, by the variable's full name. */
  stamps?: Record<string, string>;
}

/** Writes the module in `go.dir`. `extrasFor` is given the makers' go.mod. */
export async function prepareModule(
  go: Go,
  modules: GoBuild['modules'],
  version: string,
  extrasFor: (goMod: string, download: Download) => Extras = () => ({}),
): Promise<GoModule> {
  const fetched = await downloadModule(go, `${modules[0]}@${version}`);
  const goMod = await readFile(fetched.GoMod, 'utf8');
  const { lines = [], tags, stamps = {} } = extrasFor(goMod, fetched);
  const text = [
    'module build',
    // Only the main module's lines set the runtime's defaults, which must be those of the makers' build.
    ...(goMod.match(/^(?:godebug \([^)]*\)|(?:go|godebug) .*)$/gm) ?? []),
    ...modules.map((module) => `require ${module} ${version}`),
    ...lines,
  ];
  await writeFile(join(go.dir, 'go.mod'), `${text.join('\n')}\n`);
  const linker = ['-s', '-w', ...Object.entries(stamps).map(([name, value]) => `-X ${name}=${value}`)];
  // The linker drops debugging information, so the compiler need not spend time on it.
  const compiler = '-gcflags=all=-dwarf=false';
  return {
    ...go,
    flags: ['-mod=mod', ...(tags ? [`-tags=${tags}`] : []), compiler, `-ldflags=${linker.join(' ')}`],
  };
}

/** Go names a program for the last part of its package's path, a major version aside. */
const builtName = (main: string): string => posix.basename(main.replace(/\/v\d+$/, ''));

/** Builds programs into `bin`. Its progress counts the packages that Go's cache lacks. */
export async function buildPrograms(module: GoModule, mains: GoBuild['mains'], bin: string): Promise<void> {
  const packages = Object.values(mains);
  const stale = '{{if and .Stale (ne .Name "main")}}{{.ImportPath}}{{end}}';
  const listed = await module.run(['list', ...module.flags, '-deps', '-f', stale, ...packages]);
  const waiting = new Set(listed.split('\n').filter(Boolean));
  const total = waiting.size;
  await makePublicDir(bin);
  await module.run(['build', '-v', ...module.flags, '-o', `${bin}/`, ...packages], {
    describe(line: string): string {
      waiting.delete(line);
      return waiting.size > 0 ? `compiled ${total - waiting.size} of ${total} packages` : 'linking';
    },
  });
  for (const [program, main] of Object.entries(mains))
    await rename(join(bin, builtName(main)), join(bin, program));
}
