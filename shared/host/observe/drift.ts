import { digestOfFile } from '../../system/digest.ts';
import { argumentsOf, isAlive, programOf } from '../../system/procfs.ts';
import type { MemberRecord } from '../record.ts';

type Running = Pick<MemberRecord, 'name' | 'instance' | 'program' | 'args' | 'ready' | 'opaque'> & {
  digest?: string;
};

/** How a process differs from its unit, if it does. */
export async function driftOf({
  name,
  instance,
  program,
  digest,
  args,
  ready,
  opaque,
}: Running): Promise<string | undefined> {
  if (!isAlive(instance)) return `${name} is not running`;
  if (!ready) return `${name} has not passed its gate`;
  const replaced = `${program} has been replaced or removed since ${name} started`;
  if (opaque) {
    const intact = (await digestOfFile(program).catch(() => undefined)) === digest;
    return intact ? undefined : replaced;
  }
  const running = programOf(instance.pid);
  if (running === `${program} (deleted)`) return replaced;
  if (running !== program) return `${name} runs ${running}, not ${program}`;
  if (digest && (await digestOfFile(program)) !== digest)
    return `${program} no longer has the recorded digest`;
  if (argumentsOf(instance.pid).join('\0') !== args.join('\0'))
    return `${name} runs with other arguments than its unit's`;
  return undefined;
}
