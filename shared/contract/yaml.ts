import { closeSync, openSync, readSync } from 'node:fs';
import { type Document, isMap, isScalar, isSeq, type Pair, type YAMLMap } from 'yaml';
import type * as z from 'zod';
import { BatonError, type ErrorCode, messageOf } from '../system/errors.ts';
import { parseInput } from './parse.ts';
import { decodeText } from './text.ts';
import { describeFault, lineAt } from './text-fault.ts';
import { documentIn, documentsIn, offsetOf, yamlLimits } from './yaml-document.ts';

const indexes = new WeakMap<YAMLMap, Map<unknown, Pair>>();

/** A map's entries by key, including the entries that it merges with `<<`. */
function pairsOf(node: unknown): Map<unknown, Pair> {
  if (!isMap(node)) return new Map();
  let index = indexes.get(node);
  if (!index) {
    const own = node.items.map((pair): [unknown, Pair] => [isScalar(pair.key) && pair.key.value, pair]);
    const merged = own.flatMap(([key, { value }]) =>
      key !== '<<' ? [] : isSeq(value) ? value.items : [value],
    );
    index = new Map([...merged.reverse().flatMap((each) => [...pairsOf(each)]), ...own]);
    indexes.set(node, index);
  }
  return index;
}

/** The node at a path, and its offset. If the node is missing, the offset is that of its nearest parent. */
function locate(root: unknown, path: PropertyKey[]): { node: unknown; offset?: number } {
  let found: ReturnType<typeof locate> = {
    node: root,
    offset: path.length === 0 ? offsetOf(root) : undefined,
  };
  for (const step of path) {
    const pair = pairsOf(found.node).get(step);
    const node = isSeq(found.node) ? found.node.items[Number(step)] : pair?.value;
    found = { node, offset: offsetOf(pair?.key ?? node) ?? found.offset };
  }
  return found;
}

/**
 * YAML guesses types from spelling, and the schema knows better. Where text is wanted, `1.30` and
 * `true` are text as typed. A heading with nothing under it is absent; an empty single value is
 * more likely a variable that was not set, so it stays an error.
 */
function mend(schema: z.ZodType, value: object, root: unknown): void {
  for (const issue of schema.safeParse(value).error?.issues ?? []) {
    const last = issue.path.at(-1);
    if (issue.code !== 'invalid_type' || last === undefined) continue;
    const parent = issue.path.slice(0, -1).reduce((each, step) => Reflect.get(Object(each), step), value);
    const given = Reflect.get(Object(parent), last);
    if (given === null && typeof last === 'string' && ['object', 'record', 'array'].includes(issue.expected))
      Reflect.deleteProperty(parent, last);
    else if (issue.expected === 'string' && ['number', 'boolean'].includes(typeof given)) {
      const { node } = locate(root, issue.path);
      if (isScalar(node)) Reflect.set(parent, last, node.source);
    }
  }
}

/** A document's value, and the line of any of its fields. */
export interface Located<Value> {
  value: Value;
  lineOf: (path: PropertyKey[]) => number | undefined;
}

function check<Schema extends z.ZodType>(
  schema: Schema,
  text: string,
  document: Document | undefined,
  code: ErrorCode,
  fallback?: number,
): Located<z.output<Schema>> {
  const value = document?.toJS() ?? {};
  mend(schema, value, document?.contents);
  const lineOf = (path: PropertyKey[]): number | undefined => {
    const { offset = fallback } = locate(document?.contents, path);
    return offset === undefined ? undefined : lineAt(text, offset);
  };
  return { value: parseInput(schema, value, code, lineOf), lineOf };
}

/** Gives `read` the text, and puts the line of a fault into its error. */
function withText<T>(bytes: Buffer, code: ErrorCode, read: (text: string, damaged: boolean) => T): T {
  if (bytes.length > yamlLimits.bytes)
    throw new BatonError(code, `a file may have ${yamlLimits.bytes} bytes, and this has more`);
  const { text, damaged } = decodeText(bytes);
  try {
    return read(text, damaged);
  } catch (error) {
    throw new BatonError(code, describeFault(text, error));
  }
}

export function parseYaml<Schema extends z.ZodType>(
  schema: Schema,
  bytes: Buffer,
  code: ErrorCode,
): z.output<Schema> {
  return withText(bytes, code, (text, damaged) => check(schema, text, documentIn(text, damaged), code).value);
}

/** As `parseYaml`, for each of several documents. A text without any counts as one empty document. */
export function parseYamlDocuments<Schema extends z.ZodType>(
  schema: Schema,
  bytes: Buffer,
  code: ErrorCode,
): Located<z.output<Schema>>[] {
  return withText(bytes, code, (text, damaged) => {
    const documents = [...documentsIn(text, damaged)];
    if (documents.length < 2) return [check(schema, text, documents[0], code)];
    // A field that is missing has no line, so the error gives the first line of its document.
    return documents.map((each) => check(schema, text, each, code, offsetOf(each.contents)));
  });
}

/** A pipe or a device has no size to ask for, and may have no end. */
function readAtMost(path: string, most: number): Buffer {
  const [file, bytes] = [path === '-' ? 0 : openSync(path, 'r'), Buffer.allocUnsafe(most)];
  try {
    let length = 0;
    for (let read = 1; read > 0 && length < most; length += read)
      read = readSync(file, bytes, length, most - length, null);
    return bytes.subarray(0, length);
  } finally {
    if (path !== '-') closeSync(file);
  }
}

function readWith<T>(path: string, code: ErrorCode, parse: (bytes: Buffer) => T): T {
  try {
    return parse(readAtMost(path, yamlLimits.bytes + 1));
  } catch (error) {
    throw new BatonError(code, `${path}: ${messageOf(error)}`, { cause: error });
  }
}

/** Reads a YAML or JSON file that a person wrote; `-` is standard input. */
export function readYaml<Schema extends z.ZodType>(
  schema: Schema,
  path: string,
  code: ErrorCode,
): z.output<Schema> {
  return readWith(path, code, (bytes) => parseYaml(schema, bytes, code));
}

export function readYamlDocuments<Schema extends z.ZodType>(
  schema: Schema,
  path: string,
  code: ErrorCode,
): Located<z.output<Schema>>[] {
  return readWith(path, code, (bytes) => parseYamlDocuments(schema, bytes, code));
}
