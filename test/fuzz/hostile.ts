export const normalFile = 'name: prod\ndistribution: kubernetes\nversion: v1.33.4\nstore:\n  kind: kine\n';

const lines = (count, line) => Array.from({ length: count }, (_, at) => `${line(at)}\n`).join('');
const tenOf = (at) => Array(10).fill(`*a${at}`).join();

/** What each file has, how to make it, and words of its refusal. */
export const hostileFiles = [
  ['too many bytes', () => `${normalFile}#${'x'.repeat(1 << 20)}`, 'a file may have 1048576 bytes'],
  ['half a million values', () => `sans: [${'a,'.repeat(500_000)}]`, 'line 1: a file may have 50000 words'],
  ['brackets without end', () => '['.repeat(1_000_000), 'line 1: nested more than 64 deep'],
  ['lists without end', () => '- '.repeat(500_000), 'line 1: nested more than 64 deep'],
  [
    'depth by aliases',
    () => `a0: &a0 []\n${lines(500, (at) => `a${at + 1}: &a${at + 1} [*a${at}]`)}`,
    'line 64: nested more than 64 deep',
  ],
  [
    'a billion laughs',
    () => `a0: &a0 ha\n${lines(9, (at) => `a${at + 1}: &a${at + 1} [${tenOf(at)}]`)}`,
    'line 6: aliases make this more than',
  ],
  [
    'a billion merges',
    () => `a0: &a0 { a: b }\n${lines(9, (at) => `a${at + 1}: &a${at + 1} { <<: [${tenOf(at)}] }`)}`,
    'line 6: aliases make this more than',
  ],
  [
    'a long text many times over',
    () => `a: &a ${'x'.repeat(500_000)}\nb: [${'*a,'.repeat(1000)}]`,
    'line 2: aliases make this more than',
  ],
  ['a merge of itself', () => 'a: &a { <<: *a }', 'line 1: an alias is inside its own anchor'],
  ['empty documents without end', () => '---\n'.repeat(250_000), 'line 1001: expected one YAML document'],
  [
    'too many labels',
    () => `${normalFile}labels:\n${lines(1001, (at) => `  a${at}: ${at}`)}`,
    'line 6: labels: a cluster may have 1000',
  ],
];

/** The same for requests. */
export const hostileRequests = [
  ['a megabyte of brackets', () => '['.repeat(1 << 20), 'a request may have 16384 bytes'],
  [
    'a megabyte of fields',
    () => `{${lines(80_000, (at) => `"a${at}":1,`)}`,
    'a request may have 16384 bytes',
  ],
  ['deep nesting', () => '['.repeat(8000) + ']'.repeat(8000), 'nested more than 32 deep'],
];
