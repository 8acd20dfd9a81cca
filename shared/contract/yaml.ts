import { readFileSync } from 'node:fs';
import { isMap, isNode, isScalar, LineCounter, parseAllDocuments } from 'yaml';
import type { z } from 'zod';
import { BatonError, type ErrorCode, messageOf } from '../errors.ts';
import { parseInput } from './parse.ts';

function decode(bytes: Buffer): string {
  const mark = bytes.subarray(0, 2).toString('hex');
  const encoding = mark === 'fffe' ? 'utf-16le' : mark === 'feff' ? 'utf-16be' : 'utf-8';
  return new TextDecoder(encoding).decode(bytes).replace(/\r\n?/g, '\n');
}

export function parseYaml<Schema extends z.ZodType>(
  schema: Schema,
  bytes: Buffer,
  code: ErrorCode,
): z.output<Schema> {
  const lineCounter = new LineCounter();
  const lineAt = (offset: number): number => lineCounter.linePos(offset).line;
  const all = parseAllDocuments(decode(bytes), { lineCounter, prettyErrors: false, merge: true });
  const [error] = all.flatMap((each) => each.errors);
  if (error) throw new BatonError(code, `line ${lineAt(error.pos[0])}: ${error.message}`);
  const [document, second] = all.filter((each) => each.toJS() !== null);
  if (second)
    throw new BatonError(code, `line ${lineAt(second.range[0])}: expected one YAML document, found more`);

  return parseInput(schema, document?.toJS() ?? {}, code, (path) => {
    const parent = document?.getIn(path.slice(0, -1), true);
    const node = isMap(parent)
      ? parent.items.find(({ key }) => isScalar(key) && String(key.value) === path.at(-1))?.key
      : document?.getIn(path, true);
    return isNode(node) && node.range ? lineAt(node.range[0]) : undefined;
  });
}

/** Reads a YAML or JSON file that a person wrote; `-` is standard input. */
export function readYaml<Schema extends z.ZodType>(
  schema: Schema,
  path: string,
  code: ErrorCode,
): z.output<Schema> {
  try {
    return parseYaml(schema, readFileSync(path === '-' ? 0 : path), code);
  } catch (error) {
    throw new BatonError(code, `${path}: ${messageOf(error)}`, { cause: error });
  }
}
