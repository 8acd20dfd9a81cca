const secrets: [RegExp, string][] = [
  [/\bpostgres(?:ql)?:\/\/\S+/gi, '<dsn>'],
  [/(\b[a-z][a-z0-9+.-]{0,20}:\/\/)[^\s/@]+@/gi, '$1<credentials>@'],
  // A k3s token, a vault's token, and the key that dumbpipe prints when it is given none.
  [/\b(K10[0-9a-f]{64}::\S+|hv[sb]\.[\w-]{20,}|s\.[A-Za-z0-9]{24}\b)|(?<=secret key )\w{52,}/g, '<hidden>'],
  [/(password|token|secret)=\S+/gi, '$1=<hidden>'],
  [/-----BEGIN [A-Z ]*PRIVATE KEY-----[\s\S]*?(?:-----END [A-Z ]*PRIVATE KEY-----|$)/g, '<key>'],
];

/** Other programs' words pass through this before they enter a message, a report or a log. */
export function redact(text: string): string {
  const whole = secrets.reduce(
    (result, [pattern, replacement]) => result.replace(pattern, replacement),
    text,
  );
  // An end with no beginning: the tail of a log may start inside a key.
  return whole.replace(/^[\s\S]*-----END [A-Z ]*PRIVATE KEY-----/, '<key>');
}
