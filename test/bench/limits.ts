// What refusing each hostile input costs, as a ratio to reading a normal file. Each has a process of its own.
import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { buildSync } from 'esbuild';
import { hostileFiles, hostileRequests, normalFile } from '../fuzz/hostile.ts';

const runs = 5;
// Bundled, as the product is: a loader's own memory would hide the difference.
const reader = `
  import { readFileSync } from 'node:fs';
  import { clusterSpec } from './cluster-file.ts';
  import { decodeRequest, salvageRequest } from './request.ts';
  import { readYaml } from './yaml.ts';
  const [kind, path] = process.argv.slice(2);
  const start = performance.now();
  let refusal = '';
  try {
    if (kind === 'file') readYaml(clusterSpec, path, 'BadSpec');
    else decodeRequest(readFileSync(path));
  } catch (error) {
    refusal = error.message;
    if (kind === 'request') salvageRequest(readFileSync(path));
  }
  const ms = performance.now() - start;
  const peakKb = Number(/VmHWM:\\s+(\\d+)/.exec(readFileSync('/proc/self/status', 'utf8'))[1]);
  console.log(JSON.stringify({ refusal, ms, peakKb }));
`;

const dir = mkdtempSync(join(tmpdir(), 'baton-limits-'));
const [program, input] = [join(dir, 'reader.cjs'), join(dir, 'input')];

function measure(kind, path, words) {
  const results = Array.from({ length: runs }, () =>
    JSON.parse(execFileSync(process.execPath, [program, kind, path], { encoding: 'utf8' })),
  );
  const [{ refusal }] = results;
  if (words ? !refusal.includes(words) : refusal) throw new Error(`expected "${words}", got "${refusal}"`);
  const median = (field) => results.map((each) => each[field]).sort((a, b) => a - b)[runs >> 1];
  return { ms: median('ms'), peakKb: median('peakKb') };
}

function saved(content) {
  writeFileSync(input, content);
  return input;
}

try {
  const resolveDir = fileURLToPath(new URL('../../shared/contract', import.meta.url));
  buildSync({ stdin: { contents: reader, resolveDir }, bundle: true, platform: 'node', outfile: program });
  const normal = measure('file', saved(normalFile), '');
  console.log(
    `A normal file: ${normal.ms.toFixed(1)} ms, and a peak of ${Math.round(normal.peakKb / 1024)} MiB. Medians of ${runs}.\n`,
  );
  console.log('| Input | Time | Peak memory |\n| --- | --- | --- |');
  const row = (name, { ms, peakKb }) =>
    console.log(`| ${name} | ${(ms / normal.ms).toFixed(1)}x | ${(peakKb / normal.peakKb).toFixed(2)}x |`);
  row('/dev/zero', measure('file', '/dev/zero', 'a file may have'));
  for (const [name, make, words] of hostileFiles)
    row(`a file with ${name}`, measure('file', saved(make()), words));
  for (const [name, make, words] of hostileRequests)
    row(`a request with ${name}`, measure('request', saved(make()), words));
} finally {
  rmSync(dir, { recursive: true });
}
