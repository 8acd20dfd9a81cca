import {
  Composer,
  type CST,
  type Document,
  type ErrorCode,
  isCollection,
  isMap,
  isNode,
  isScalar,
  isSeq,
  Lexer,
  type Node,
  type Pair,
  Parser,
  type Scalar,
  visit,
} from 'yaml';
import { redact } from '../system/redact.ts';
import { quote } from './fields.ts';
import { unreadable, unreadableAdvice } from './text.ts';
import { lineAt, TextFault, typographyIn } from './text-fault.ts';

export const yamlLimits = { bytes: 1024 * 1024, tokens: 50_000, depth: 64, documents: 1000 };

const tooDeep = `nested more than ${yamlLimits.depth} deep`;

const plainWords: Partial<Record<ErrorCode, string>> = {
  MULTILINE_IMPLICIT_KEY: 'expected a key, a colon and a value',
  NON_STRING_KEY: 'a key must be text; is a template not filled in?',
};

export const offsetOf = (node: unknown): number | undefined => (isNode(node) ? node.range?.[0] : undefined);

/** Feeds the parser token by token, so that a limit can stop it: the parser needs a kilobyte for each token, and recurses. */
function* tokensOf(text: string, damaged: boolean, tooMany: string): Generator<CST.Token> {
  const parser = new Parser();
  let [tokens, documents] = [0, 0];
  for (const lexeme of new Lexer().lex(text)) {
    const { offset } = parser;
    if (++tokens > yamlLimits.tokens)
      throw new TextFault(offset, `a file may have ${yamlLimits.tokens} words, signs and spaces`);
    if (lexeme === '---' && ++documents > yamlLimits.documents) throw new TextFault(offset, tooMany);
    // Unreadable bytes do no harm in a comment.
    if (damaged && lexeme.includes(unreadable) && !lexeme.startsWith('#'))
      throw new TextFault(offset + lexeme.indexOf(unreadable), unreadableAdvice);
    for (const token of parser.next(lexeme)) {
      if (token.type === 'document') tokens = 0;
      yield token;
    }
    // Besides the collections, the parser's stack holds the document and one scalar.
    if (parser.stack.length > yamlLimits.depth + 2) throw new TextFault(offset, tooDeep);
  }
  yield* parser.end();
}

export function syntaxFault(text: string, offset: number, message: string): TextFault {
  const line = text.split('\n')[lineAt(text, offset) - 1] ?? '';
  const cramped = /^\s*\w+:[^\s/]/.test(line) ? 'no space after its colon' : undefined;
  const fence = line.startsWith('```') ? 'a Markdown fence: remove it' : undefined;
  const hint = typographyIn(line) ?? cramped ?? fence;
  // After a colon or a quote, the parser's message may quote the file.
  const words = redact(message.replace(/: .*/s, '').slice(0, 200));
  return new TextFault(offset, hint ? `${words} (the line has ${hint})` : words);
}

function checkKeys(text: string, pairs: Pair[]): void {
  const seen = new Map<unknown, number>();
  for (const { key, value } of pairs) {
    if (!isScalar(key)) continue;
    const [offset, first] = [offsetOf(key) ?? 0, seen.get(key.value)];
    if (key.value === '<<' && key.type === 'PLAIN') {
      if (!(isSeq(value) ? value.items : [value]).every(isMap))
        throw new TextFault(offset, '"<<" can only merge objects');
    } else if (first !== undefined)
      throw new TextFault(offset, `${quote(key.value)} is given twice, first on line ${lineAt(text, first)}`);
    else seen.set(key.value, offset);
  }
}

/**
 * Has the library put each anchor's node in place of its aliases, and stops that at the limits. No node is copied.
 * The library's own `maxAliasCount` bounds neither bytes nor depth, lets cycles pass and names no line.
 */
function resolveAliases(document: Document): void {
  const anchors = new Map<string, Node>();
  let [values, bytes, reached] = [0, 0, 0];
  visit(document, {
    Alias(_, alias, path) {
      reached = offsetOf(alias) ?? 0;
      const target = anchors.get(alias.source);
      if (!target)
        throw new TextFault(reached, 'an alias has no anchor: put text that begins with * in quotes');
      if (path.includes(target)) throw new TextFault(reached, 'an alias is inside its own anchor');
      return target;
    },
    Value(_, node, path) {
      // A node that is visited again through an alias lies behind `reached`, and must not define its anchor again.
      if (node.anchor && (offsetOf(node) ?? 0) >= reached) anchors.set(node.anchor, node);
      reached = Math.max(reached, offsetOf(node) ?? 0);
      values++;
      bytes += isScalar(node) ? (node.source?.length ?? 0) : 0;
      if ([...path, node].filter(isCollection).length > yamlLimits.depth)
        throw new TextFault(reached, tooDeep);
      if (values > yamlLimits.tokens || bytes > yamlLimits.bytes)
        throw new TextFault(
          reached,
          `aliases make this more than ${yamlLimits.tokens} values or ${yamlLimits.bytes} bytes`,
        );
    },
  });
}

function checkQuotes(node: Scalar): void {
  if (node.type === 'PLAIN' && /^[\u201c\u201e\u2018].*[\u201d\u201c\u2019]$/s.test(node.source ?? ''))
    throw new TextFault(offsetOf(node) ?? 0, 'curly quotes would be part of the text: type straight ones');
}

/** The text's documents that are not empty, each within the limits and without aliases. */
export function* documentsIn(
  text: string,
  damaged: boolean,
  tooMany = `a file may have ${yamlLimits.documents} documents`,
): Generator<Document.Parsed> {
  // The library's own check of keys takes quadratic time.
  const composer = new Composer({ merge: true, stringKeys: true, uniqueKeys: false });
  for (const document of composer.compose(tokensOf(text, damaged, tooMany))) {
    const {
      errors: [error],
      contents,
    } = document;
    if (error) throw syntaxFault(text, error.pos[0], plainWords[error.code] ?? error.message);
    if (contents === null || (isScalar(contents) && contents.value === null)) continue;
    resolveAliases(document);
    visit(document, { Map: (_, map) => checkKeys(text, map.items), Scalar: (_, node) => checkQuotes(node) });
    yield document;
  }
}

/** The text's one document that is not empty. */
export function documentIn(text: string, damaged: boolean): Document | undefined {
  const tooMany = 'expected one YAML document, found more';
  const [first, second] = documentsIn(text, damaged, tooMany);
  if (second) throw new TextFault(second.range[0], tooMany);
  return first;
}
