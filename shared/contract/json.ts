// `JSON.parse` gives no position for some faults, quotes its input, and keeps the last of two equal keys.
// `#jsonc-parser` is defined in package.json, because only the library's ES modules can be bundled.
import { createScanner, printParseErrorCode, visit } from '#jsonc-parser';
import { quote } from './fields.ts';
import { TextFault, typographyIn } from './text-fault.ts';

const deepest = 32;

/** What should have stood at a fault, by the library's name for the fault. */
const expected: Partial<Record<ReturnType<typeof printParseErrorCode>, string>> = {
  ValueExpected: 'a value',
  PropertyNameExpected: 'a field name in double quotes',
  ColonExpected: '":"',
  CommaExpected: '"," or a closing bracket',
  CloseBraceExpected: '"}"',
  CloseBracketExpected: '"]"',
  EndOfFileExpected: 'nothing more',
};

/** Says what kind of thing `rest` begins with. It quotes no word, since that may be a secret. */
function describe(rest: string): string {
  if (rest === '') return 'the end';
  if (/^(#|\/[/*])/.test(rest)) return 'a comment';
  if (rest.startsWith("'")) return 'a single quote';
  if (/^[{}[\]:,]/.test(rest)) return `"${rest[0]}"`;
  return typographyIn(rest.slice(0, 1)) ?? (rest.startsWith('"') ? 'a string' : 'unquoted text');
}

/** Parses JSON from outside, or throws a `TextFault`. A field of the outermost object may be repeated only with the same value. */
export function parseJson(text: string): unknown {
  const fields = new Map<unknown, unknown>();
  let depth = 0;
  function enter(offset: number): void {
    if (++depth > deepest) throw new TextFault(offset, `nested more than ${deepest} deep`);
  }
  visit(
    text,
    {
      onObjectBegin: enter,
      onArrayBegin: enter,
      onObjectEnd: () => depth--,
      onArrayEnd: () => depth--,
      onLiteralValue(value, offset, _length, _line, _column, path) {
        if (depth !== 1) return;
        const [key] = path();
        if (fields.has(key) && fields.get(key) !== value)
          throw new TextFault(offset, `${quote(key)} is given twice, with different values`);
        fields.set(key, value);
      },
      onError(code, offset) {
        const [wanted, rest] = [expected[printParseErrorCode(code)], text.slice(offset)];
        if (!wanted && rest.startsWith('"'))
          throw new TextFault(offset, 'a string is not closed on its line, or has a bad escape');
        throw new TextFault(offset, `expected ${wanted ?? 'JSON'}, got ${describe(rest)}`);
      },
    },
    { disallowComments: true },
  );
  return JSON.parse(text);
}

/** The outermost object's plain values, even in broken JSON. It only scans, since the parser would recurse without a limit. */
export function plainFields(text: string, mostTokens: number): Record<string, unknown> {
  const scanner = createScanner(text, true);
  let [depth, key, previous] = [0, '', ''];
  const fields: [string, unknown][] = [];
  for (let count = 0; count < mostTokens; count++) {
    scanner.scan();
    const token = text.slice(scanner.getTokenOffset(), scanner.getPosition());
    if (token === '{' || token === '[') depth++;
    else if (token === '}' || token === ']') depth--;
    else if (token === ':') key = previous;
    else if (depth === 1 && previous === ':') {
      try {
        fields.push([JSON.parse(key), JSON.parse(token)]);
      } catch {
        // This field is broken, and later fields may be whole.
      }
    }
    if (depth <= 0 || token === '') break;
    previous = token;
  }
  // Of a field that is repeated, the first value counts.
  return Object.fromEntries(fields.reverse());
}
