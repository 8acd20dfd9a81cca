const secrets: [RegExp, string][] = [
  [/\bpostgres(?:ql)?:\/\/\S+/gi, '<dsn>'],
  [/(\b[a-z][a-z0-9+.-]{0,20}:\/\/)[^\s/@]+@/gi, '$1<credentials>@'],
  [/\b(password|token)=\S+/gi, '$1=<hidden>'],
  [/-----BEGIN [A-Z ]*PRIVATE KEY-----[\s\S]*?(?:-----END [A-Z ]*PRIVATE KEY-----|$)/g, '<key>'],
];

/** Other programs' words pass through this before they enter a message, a report or a log. */
export function redact(text: string): string {
  return secrets.reduce((result, [pattern, replacement]) => result.replace(pattern, replacement), text);
}
