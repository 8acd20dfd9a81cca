// Reads the files in a cluster's `manifests/`.

import { existsSync, lstatSync, readdirSync, readFileSync, type Stats, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { type Document, isMap, isScalar, isSeq, parse, parseAllDocuments, stringify, visit } from 'yaml';
import * as z from 'zod';
import { decodeText, unreadable, unreadableAdvice } from '../../../shared/contract/text.ts';
import { describeFault, lineAt } from '../../../shared/contract/text-fault.ts';
import { offsetOf, syntaxFault } from '../../../shared/contract/yaml-document.ts';
import { digestOf } from '../../../shared/system/digest.ts';
import { messageOf } from '../../../shared/system/errors.ts';
import { nextChange } from '../../../shared/system/watch-path.ts';

const largestFile = 16 << 20;

export interface ManifestObject {
  apiVersion: string;
  kind: string;
  name: string;
  namespace: string | undefined;
  line: number;
  /** The server reads the text itself, so that `0644` and `yes` mean what they mean to kubectl. */
  text: string;
}

export interface Manifest {
  /** Its path within the directory. */
  file: string;
  changedAt: number;
  digest: string;
  objects: ManifestObject[];
  /** Why none of it can be applied. */
  problem?: string;
}

const identity = z.object({
  apiVersion: z.string().regex(/^([a-z0-9][a-z0-9.-]*\/)?[a-z0-9]+$/),
  kind: z.string().min(1),
  metadata: z.object({ name: z.string().regex(/^(?!\.\.?$)./), namespace: z.string().optional() }),
});

const asText = { schema: 'failsafe', merge: true, prettyErrors: false } as const;

function objectAt(line: number, text: string): ManifestObject {
  const { data, error } = identity.safeParse(parse(text, asText));
  if (!data)
    throw new Error(
      `line ${line}: expected an object with a valid ${error.issues[0]?.path.join('.') || 'kind'}`,
    );
  const { apiVersion, kind, metadata } = data;
  return { apiVersion, kind, name: metadata.name, namespace: metadata.namespace || undefined, line, text };
}

function objectsOf(document: Document.Parsed, source: string): ManifestObject[] {
  const { errors, contents, range } = document;
  const lineOf = (node: unknown): number => lineAt(source, offsetOf(node) ?? 0);
  if (errors[0]) {
    const why = errors[0].code.toLowerCase().replaceAll('_', ' ');
    throw new Error(
      describeFault(source, syntaxFault(source, errors[0].pos[0], `this is not YAML (${why})`)),
    );
  }
  if (contents === null || (isScalar(contents) && ['', 'null'].includes(String(contents.value)))) return [];
  const items = isMap(contents) && /List$/.test(String(contents.get('kind'))) && contents.get('items');
  if (!isSeq(items)) return [objectAt(lineOf(contents), source.slice(range[0], range[2]))];
  // An item is sent alone, so it needs what it shares with others. `toJS` first refuses aliases that would explode.
  document.toJS();
  visit(document, { Alias: (_, alias) => alias.resolve(document) });
  return items.items.map((item) => objectAt(lineOf(item), stringify(item, asText)));
}

/** No error quotes the file, which may hold a Secret. */
export function objectsIn(bytes: Uint8Array): ManifestObject[] {
  const { text, damaged } = decodeText(bytes);
  if (damaged) throw new Error(`line ${lineAt(text, text.indexOf(unreadable))}: ${unreadableAdvice}`);
  return parseAllDocuments(text, asText).flatMap((document) => objectsOf(document, text));
}

const describe = (error: unknown): string =>
  (error as NodeJS.ErrnoException).errno
    ? `it cannot be read (${(error as NodeJS.ErrnoException).code})`
    : messageOf(error);

/** As for k3s, a file is left out if its name begins with a dot, or if `NAME.skip` lies beside it. */
function namesIn(dir: string): string[] {
  const all = existsSync(dir) ? readdirSync(dir, { recursive: true, encoding: 'utf8' }) : [];
  return all
    .filter(
      (file) => /\.(ya?ml|json)$/i.test(file) && !/(^|\/)\./.test(file) && !all.includes(`${file}.skip`),
    )
    .sort();
}

/** The directories to watch. There are none if a file can change elsewhere: behind a link, or on another file system. */
function watchablePaths(dir: string): string[] | undefined {
  try {
    if (!lstatSync(dir, { throwIfNoEntry: false })) return [dir];
    const { dev } = statSync(dirname(dir));
    const entries = ['', ...readdirSync(dir, { recursive: true, encoding: 'utf8' })].map((entry) => {
      const path = join(dir, entry);
      return { path, stats: lstatSync(path) };
    });
    const isPlain = ({ stats }: { stats: Stats }): boolean =>
      stats.dev === dev && (stats.isDirectory() || (stats.isFile() && stats.nlink === 1));
    return entries.every(isPlain)
      ? entries.flatMap(({ path, stats }) => (stats.isDirectory() ? path : []))
      : undefined;
  } catch {
    return undefined;
  }
}

export class ManifestFiles {
  readonly #dir: string;
  /** What was read, by each file's name, size and times. */
  #read = new Map<string, Manifest>();

  constructor(dir: string) {
    this.#dir = dir;
  }

  /** The files as they are now, in the order of their names. It reads only those that have changed. */
  list(): Manifest[] {
    const failed = (file: string, error: unknown): Manifest => ({
      file,
      changedAt: 0,
      digest: '',
      objects: [],
      problem: describe(error),
    });
    const entry = (file: string): [string, Manifest][] => {
      let stamp = file;
      try {
        const stats = statSync(join(this.#dir, file));
        if (!stats.isFile()) return [];
        stamp = [file, stats.size, stats.mtimeMs, stats.ctimeMs].join();
        return [[stamp, this.#read.get(stamp) ?? this.#load(file, stats)]];
      } catch (error) {
        return [[stamp, failed(file, error)]];
      }
    };
    try {
      this.#read = new Map(namesIn(this.#dir).flatMap(entry));
      return [...this.#read.values()];
    } catch (error) {
      return [failed('', error)];
    }
  }

  /** Returns a controller that aborts when `list` may have changed. Where the kernel would not tell, it is aborted already. */
  nextChange(): AbortController {
    const paths = watchablePaths(this.#dir);
    const change = nextChange(paths ?? []);
    // A directory that was made meanwhile is not watched.
    if (!paths || paths.join() !== watchablePaths(this.#dir)?.join()) change.abort();
    return change;
  }

  #load(file: string, { size, mtimeMs }: Stats): Manifest {
    if (size > largestFile) throw new Error(`a file may have ${largestFile >> 20} MiB`);
    const bytes = readFileSync(join(this.#dir, file));
    return { file, changedAt: mtimeMs, digest: digestOf(bytes).slice(-16), objects: objectsIn(bytes) };
  }
}
