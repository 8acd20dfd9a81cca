// The saved results: one file for each group.
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { cpus, totalmem } from 'node:os';
import { basename, extname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { newestTested } from '../../shared/contract/support.ts';

const here = fileURLToPath(new URL('.', import.meta.url));
export const resultsDir = join(here, 'results');

/** What clients notice comes first, and then what Baton costs. A group that is not named here comes last. */
const order = [
  ...['failures', 'chart', 'latency', 'pauses', 'start', 'systemd'],
  ...['terminator', 'watches', 'relay', 'idle', 'status', 'scheduler', 'apply', 'scale', 'fleet'],
  ...['changes', 'recovery', 'limits'],
];

function rank(group) {
  const index = order.indexOf(group.split('-')[0]);
  return index < 0 ? order.length : index;
}

const groupsIn = (dir) =>
  (existsSync(dir) ? readdirSync(dir) : [])
    .map((file) => basename(file, extname(file)))
    .sort((a, b) => rank(a) - rank(b) || a.localeCompare(b));

export const groups = groupsIn(join(here, 'groups'));

export const thisMachine = () =>
  `${cpus().length} cores of ${cpus()[0].model.trim()} with ${Math.round(totalmem() / 2 ** 30)} GiB`;

/** `progress` is what a group needs in order to go on in a later run. */
export function saveResult(dir, group, rows, progress) {
  const result = {
    machine: thisMachine(),
    node: process.version,
    kubernetes: newestTested,
    date: new Date().toISOString().slice(0, 10),
    rows,
    progress,
  };
  mkdirSync(dir, { recursive: true });
  writeFileSync(join(dir, `${group}.json`), `${JSON.stringify(result, null, 2)}\n`);
}

export function readResults(dir) {
  const read = (group) => JSON.parse(readFileSync(join(dir, `${group}.json`), 'utf8'));
  return groupsIn(dir).map((group) => ({ group, ...read(group) }));
}
