// What refusing each hostile input costs, as a ratio to reading a normal file. Each has a process of its own.
import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { buildSync } from 'esbuild';
import { hostileFiles, hostileRequests, normalFile } from '../../fuzz/hostile.ts';
import { median, ratioRow } from '../ratio.ts';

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

export function run(stage, { rounds }) {
  const dir = stage.directory();
  const [program, input] = [join(dir, 'reader.cjs'), join(dir, 'input')];
  const resolveDir = fileURLToPath(new URL('../../../shared/contract', import.meta.url));
  buildSync({ stdin: { contents: reader, resolveDir }, bundle: true, platform: 'node', outfile: program });

  function measure(name, kind, path, words) {
    const results = Array.from({ length: rounds }, () =>
      JSON.parse(execFileSync(process.execPath, [program, kind, path], { encoding: 'utf8' })),
    );
    const [{ refusal }] = results;
    if (words ? !refusal.includes(words) : refusal) throw new Error(`expected "${words}", got "${refusal}"`);
    const [ms, MiB] = [results.map(({ ms }) => ms), results.map(({ peakKb }) => peakKb / 1024)];
    console.error(`${name}: ${median(ms).toFixed(1)} ms, ${Math.round(median(MiB))} MiB`);
    return { ms, MiB };
  }
  function saved(content) {
    writeFileSync(input, content);
    return input;
  }

  const normal = measure('a normal file', 'file', saved(normalFile), '');
  const hostile = [
    measure('/dev/zero', 'file', '/dev/zero', 'a file may have'),
    ...hostileFiles.map(([name, make, words]) =>
      measure(`a file with ${name}`, 'file', saved(make()), words),
    ),
    ...hostileRequests.map(([name, make, words]) =>
      measure(`a request with ${name}`, 'request', saved(make()), words),
    ),
  ];
  return Object.entries({ ms: 'Time', MiB: 'Peak memory' }).map(([unit, cost]) =>
    ratioRow({
      what: `${cost} to refuse the worst of ${hostile.length} hostile inputs`,
      baseline: 'reading a normal cluster file',
      unit,
      ours: hostile.map((each) => each[unit]).sort((a, b) => median(b) - median(a))[0],
      theirs: normal[unit],
    }),
  );
}
