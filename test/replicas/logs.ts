import { readdirSync, readFileSync } from 'node:fs';

const lines = 25;

/** The end of each service's and member's log in a state directory, to explain a failure. */
export function tailsOf(name, layout) {
  return readdirSync(layout.root, { recursive: true, encoding: 'utf8' })
    .filter((path) => /(^|\/)logs\/[^/]+\.log$/.test(path))
    .sort()
    .map((path) => {
      const tail = readFileSync(layout.path(path), 'utf8').trimEnd().split('\n').slice(-lines);
      return [`--- ${name}: ${path}`, ...tail.map((line) => line.slice(0, 400))].join('\n');
    })
    .join('\n');
}
