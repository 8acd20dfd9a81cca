const secrets: [RegExp, string][] = [
  [/\bpostgres(?:ql)?:\/\/\S+/gi, '<dsn>'],
  [/(\b[a-z][a-z0-9+.-]{0,20}:\/\/)[^\s/@]+@/gi, '$1<credentials>@'],
  [/(password|token|secret)=\S+/gi, '$1=<hidden>'],
  [/-----BEGIN [A-Z ]*PRIVATE KEY-----[\s\S]*?(?:-----END [A-Z ]*PRIVATE KEY-----|$)/g, '<key>'],
  // The end of a log may begin inside a key.
  [/^[A-Za-z0-9+/=\s]*-----END [A-Z ]*PRIVATE KEY-----/, '<key>'],
];

/** Other programs' words pass through this before they enter a message, a report or a log. */
export function redact(text: string): string {
  return secrets.reduce((result, [pattern, replacement]) => result.replace(pattern, replacement), text);
}
