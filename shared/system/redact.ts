/** The example in messages about a DSN. It is the one DSN that is not hidden. */
export const dsnForm = 'postgres://USER:PASSWORD@HOST/DATABASE';

const secrets: [RegExp, string][] = [
  [/\bpostgres(?:ql)?:\/\/\S+/gi, '<dsn>'],
  [/(\b[a-z][a-z0-9+.-]{0,20}:\/\/)(?:[^\s/?#:]*:[^\s/]*|[^\s/?#]+)@/gi, '$1<credentials>@'],
  // A k3s token, a vault's token, and the key that dumbpipe prints when it is given none.
  [/\b(K10[0-9a-f]{64}::\S+|hv[sb]\.[\w-]{20,}|s\.[A-Za-z0-9]{24}\b)|(?<=secret key )\w{52,}/g, '<hidden>'],
  // A JSON web token, and a NATS seed.
  [/(?<![\w-])eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*|\bS[UAO][A-Z2-7]{56}\b/g, '<hidden>'],
  [/(password|token|secret)=(?!(?:true|false)(?![^\s,]))\S+/gi, '$1=<hidden>'],
  [
    /((?:password|token)\\?": ?\\?"|key-data\\?"?: ?\\?"?|authorization: (?:bearer|basic) )[^\s"\\]+/gi,
    '$1<hidden>',
  ],
  [/-----BEGIN [A-Z ]*PRIVATE KEY-----[\s\S]*?(?:-----END [A-Z ]*PRIVATE KEY-----|$)/g, '<key>'],
];

/** Every spelling of the secrets that this process has read, the longest first. */
let known: string[] = [];

/** How `text` looks inside longer base64, at each of the three alignments. Characters that depend on its neighbours are cut off. */
function inBase64(text: string): string[] {
  return [0, 1, 2].map((shift) => {
    const bytes = Buffer.from(' '.repeat(shift) + text);
    return bytes.toString('base64').slice(shift && shift + 1, Math.floor((bytes.length * 4) / 3));
  });
}

/** Makes `redact` hide a secret that no pattern would recognise. A secret that could be an ordinary word is not hidden. */
export function conceal(secret: string | undefined): void {
  if (!secret || secret.length < 8 || /^[a-z]{1,12}$/.test(secret) || known.includes(secret)) return;
  const plain = [
    secret,
    encodeURIComponent(Buffer.from(secret).toString()),
    JSON.stringify(secret).slice(1, -1),
  ];
  known = [...new Set([...known, ...plain, ...plain.flatMap(inBase64)])].sort((a, b) => b.length - a.length);
}

/** Other programs' words pass through this before they enter a message, a report or a log. */
export function redact(text: string): string {
  if (text.endsWith(` ${dsnForm}`)) return redact(text.slice(0, -dsnForm.length)) + dsnForm;
  const whole = secrets.reduce(
    (result, [pattern, replacement]) => result.replace(pattern, replacement),
    known.reduce((result, secret) => result.replaceAll(secret, '<hidden>'), text),
  );
  // An end with no beginning: the tail of a log may start inside a key.
  return whole.replace(/^[\s\S]*-----END [A-Z ]*PRIVATE KEY-----/, '<key>');
}

/** For a value that was refused: it may be a key in the wrong field, so what looks random is hidden too. */
export function redactRefused(text: string): string {
  const looksRandom = /^(?=.*\d)(?:(?=.*[a-f])[0-9a-f]{32,}|(?=.*[a-z])(?=.*[A-Z])[\w+/]{22,}={0,2})$/;
  return looksRandom.test(text.trim()) ? '<hidden>' : redact(text);
}

/** The values in an environment that look like secrets. Hiding a path or a version too would spoil the errors that name it. */
export function secretsIn(env: Record<string, string> = {}): string[] {
  return Object.entries(env)
    .filter(
      ([name, value]) => /TOKEN|SECRET|PASS|KEY|CRED|AUTH|DSN/i.test(name) || /^[\w+/=-]{20,}$/.test(value),
    )
    .map(([, value]) => value)
    .filter((value) => !/^(\/[\w.-]+){2,}$/.test(value));
}
