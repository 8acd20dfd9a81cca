import {
  Composer,
  type CST,
  type Document,
  type ErrorCode,
  isAlias,
  isCollection,
  isMap,
  isNode,
  isPair,
  isScalar,
  isSeq,
  Lexer,
  type Pair,
  Parser,
} from 'yaml';
import { redact } from '../system/redact.ts';
import { quote } from './fields.ts';
import { lineAt, typographyIn, unreadable, unreadableAdvice } from './text.ts';

export const yamlLimits = { bytes: 1024 * 1024, tokens: 50_000, depth: 64, documents: 100 };

const tooDeep = `nested more than ${yamlLimits.depth} deep`;

const plainWords: Partial<Record<ErrorCode, string>> = {
  MULTILINE_IMPLICIT_KEY: 'expected a key, a colon and a value',
  NON_STRING_KEY: 'a key must be text; is a template not filled in?',
};

export class YamlFault extends Error {
  readonly offset: number;

  constructor(offset: number, message: string) {
    super(message);
    this.offset = offset;
  }
}

export const offsetOf = (node: unknown): number | undefined => (isNode(node) ? node.range?.[0] : undefined);

/** Feeds the parser by hand, to stop it at a limit: it needs a kilobyte for each token, and recurses. */
function* tokensOf(text: string, damaged: boolean): Generator<CST.Token> {
  const parser = new Parser();
  let [tokens, documents] = [0, 0];
  for (const lexeme of new Lexer().lex(text)) {
    const { offset } = parser;
    if (++tokens > yamlLimits.tokens)
      throw new YamlFault(offset, `a file may have ${yamlLimits.tokens} words, signs and spaces`);
    if (lexeme === '---' && ++documents > yamlLimits.documents)
      throw new YamlFault(offset, 'expected one YAML document, found more');
    // In a comment they do no harm.
    if (damaged && lexeme.includes(unreadable) && !lexeme.startsWith('#'))
      throw new YamlFault(offset + lexeme.indexOf(unreadable), unreadableAdvice);
    yield* parser.next(lexeme);
    // The stack also has the document and a scalar.
    if (parser.stack.length > yamlLimits.depth + 2) throw new YamlFault(offset, tooDeep);
  }
  yield* parser.end();
}

function syntaxFault(text: string, offset: number, message: string): YamlFault {
  const line = text.split('\n')[lineAt(text, offset) - 1] ?? '';
  const cramped = /^\s*\w+:[^\s/]/.test(line) ? 'no space after its colon' : undefined;
  const fence = line.startsWith('```') ? 'a Markdown fence: remove it' : undefined;
  const hint = typographyIn(line) ?? cramped ?? fence;
  // After a colon or a quote, the parser's message may quote the file.
  const words = redact(message.replace(/: .*/s, '').slice(0, 200));
  return new YamlFault(offset, hint ? `${words} (the line has ${hint})` : words);
}

function checkKeys(text: string, pairs: Pair[]): void {
  const seen = new Map<unknown, number>();
  for (const { key, value } of pairs) {
    if (!isScalar(key)) continue;
    const [offset, first] = [offsetOf(key) ?? 0, seen.get(key.value)];
    if (key.value === '<<' && key.type === 'PLAIN') {
      if (!(isSeq(value) ? value.items : [value]).every(isMap))
        throw new YamlFault(offset, '"<<" can only merge objects');
    } else if (first !== undefined)
      throw new YamlFault(offset, `${quote(key.value)} is given twice, first on line ${lineAt(text, first)}`);
    else seen.set(key.value, offset);
  }
}

/** Puts each alias's node in its place, and measures what the document would be if it were written out. */
function expand(text: string, document: Document): void {
  const anchors = new Map<
    string,
    { node: unknown; size?: { values: number; bytes: number; height: number } }
  >();
  const total = { values: 0, bytes: 0 };
  let deepest = 0;

  function add(node: unknown, values: number, bytes: number, depth: number): void {
    total.values += values;
    total.bytes += bytes;
    deepest = Math.max(deepest, depth);
    if (depth > yamlLimits.depth) throw new YamlFault(offsetOf(node) ?? 0, tooDeep);
    if (total.values > yamlLimits.tokens || total.bytes > yamlLimits.bytes)
      throw new YamlFault(
        offsetOf(node) ?? 0,
        `aliases make this more than ${yamlLimits.tokens} values or ${yamlLimits.bytes} bytes`,
      );
  }

  function walk(node: unknown, depth: number): unknown {
    if (isPair(node))
      return Object.assign(node, { key: walk(node.key, depth), value: walk(node.value, depth) });
    if (!isNode(node)) return node;
    if (isAlias(node)) {
      const { node: target, size } = anchors.get(node.source) ?? {};
      if (!size)
        throw new YamlFault(
          offsetOf(node) ?? 0,
          target
            ? 'an alias is inside its own anchor'
            : 'an alias has no anchor: put text that begins with * in quotes',
        );
      add(node, size.values, size.bytes, depth + size.height);
      return target;
    }
    const before = { ...total, deepest };
    const anchor: Parameters<typeof anchors.set>[1] = { node };
    if (node.anchor) anchors.set(node.anchor, anchor);
    deepest = depth;
    if (isCollection(node)) {
      add(node, 1, 0, depth + 1);
      node.items = node.items.map((item) => walk(item, depth + 1));
      if (isMap(node)) checkKeys(text, node.items);
    } else {
      add(node, 1, node.source?.length ?? 0, depth);
      if (node.type === 'PLAIN' && /^[“„‘].*[”“’]$/s.test(node.source ?? ''))
        throw new YamlFault(
          offsetOf(node) ?? 0,
          'curly quotes would be part of the text: type straight ones',
        );
    }
    anchor.size = {
      values: total.values - before.values,
      bytes: total.bytes - before.bytes,
      height: deepest - depth,
    };
    deepest = Math.max(deepest, before.deepest);
    return node;
  }

  walk(document.contents, 0);
}

/** The text's one document that is not empty, within the limits and without aliases. */
export function documentIn(text: string, damaged: boolean): Document | undefined {
  // The library's own check of keys takes quadratic time.
  const composer = new Composer({ merge: true, stringKeys: true, uniqueKeys: false });
  let found: Document | undefined;
  for (const document of composer.compose(tokensOf(text, damaged))) {
    const {
      errors: [error],
      contents,
      range,
    } = document;
    if (error) throw syntaxFault(text, error.pos[0], plainWords[error.code] ?? error.message);
    if (contents === null || (isScalar(contents) && contents.value === null)) continue;
    if (found) throw new YamlFault(range[0], 'expected one YAML document, found more');
    found = document;
    expand(text, document);
  }
  return found;
}
