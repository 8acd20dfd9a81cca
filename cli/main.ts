import { CommanderError } from 'commander';
import { failureOf, hasCode } from '../shared/system/errors.ts';
import { redact } from '../shared/system/redact.ts';
import { program } from './program.ts';
import { exitCodeFor, flush, printable } from './terminal/output.ts';

// `baton reports | head` is not a failure, and the command's own exit code stands. Output that is lost on a full disk is one.
process.stdout.on('error', (error) => {
  if (hasCode(error, 'EPIPE')) return;
  console.error(`baton: the output could not be written: ${error.message}`);
  process.exit(1);
});
// A log on a full disk must not stop a service.
process.stderr.on('error', () => {});

try {
  await (await program(process.argv.slice(2))).parseAsync();
} catch (error) {
  if (error instanceof CommanderError) {
    process.exitCode = error.exitCode === 0 ? 0 : 2;
  } else {
    const { code, message: words } = failureOf(error);
    const message = redact(words);
    console.error(`baton: ${printable(message)}`);
    // A script has --json for the code.
    if (process.stderr.isTTY && code !== 'Cancelled')
      console.error(`(${code}: see docs/reference/errors.md)`);
    if (process.argv.includes('--json')) console.log(JSON.stringify({ error: message, errorCode: code }));
    process.exitCode = exitCodeFor(error);
  }
}
await flush();
process.exit();
