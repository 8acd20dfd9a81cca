import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

let bundle;

/** Starts agent-main.ts with `run`, which is like execa. `call` makes one of its calls. */
export async function startAgent(run) {
  bundle ??= build({
    entryPoints: [fileURLToPath(new URL('agent-main.ts', import.meta.url))],
    bundle: true,
    format: 'esm',
    platform: 'node',
    write: false,
  });
  const args = ['--input-type=module', '--eval', (await bundle).outputFiles[0].text];
  const child = run(process.execPath, args, { buffer: { stdout: false }, reject: false });
  const ended = child.then(({ stderr }) => ({ error: `the agent has ended: ${stderr}` }));
  const waiting = new Map();
  let calls = 0;
  createInterface(child.stdout).on('line', (line) => {
    const answer = JSON.parse(line);
    waiting.get(answer.id)(answer);
    waiting.delete(answer.id);
  });

  return {
    async call(call, ...args) {
      const id = calls++;
      const answered = new Promise((resolve) => waiting.set(id, resolve));
      child.stdin.write(`${JSON.stringify({ id, call, args })}\n`);
      const { result, error } = await Promise.race([answered, ended]);
      if (error !== undefined) throw new Error(error);
      return result;
    },
    async stop() {
      child.stdin.end();
      await ended;
    },
  };
}
