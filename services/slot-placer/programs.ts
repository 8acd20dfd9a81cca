import { realpath } from 'node:fs/promises';
import type { CallContext } from '../../shared/contract/verbs.ts';
import { BatonError } from '../../shared/errors.ts';
import type { MemberRecord, Program, Programs } from '../../shared/host/record.ts';
import { digestOfFile } from '../../shared/system/digest.ts';
import { ensureTool, programVersion, type ToolName } from '../../shared/tools/index.ts';
import type { Host } from './host.ts';

async function readProgram(named: string, signal: AbortSignal): Promise<Program> {
  const path = await realpath(named).catch(() => {
    throw new BatonError('ProgramUnavailable', `there is no program at ${named}`);
  });
  const [version, digest] = await Promise.all([programVersion(path, signal), digestOfFile(path)]);
  return { path, version, digest };
}

/** Asks each program for its own version: a name proves nothing. */
export async function readPrograms(paths: Record<string, string>, signal: AbortSignal): Promise<Programs> {
  const read = Object.entries(paths).map(async ([name, path]) => [name, await readProgram(path, signal)]);
  return Object.fromEntries(await Promise.all(read));
}

/** The paths of a tool's programs, fetched if need be. */
export async function findTool(
  host: Host,
  name: ToolName,
  version: string | undefined,
  { signal, note }: CallContext,
): Promise<Record<string, string>> {
  return (await ensureTool({ name, version }, host.tools, { signal, onProgress: note })).programs;
}

/** The version of what a member's process really runs, which a wrapper or a replaced file can change. */
export async function runningVersion(
  { instance }: Pick<MemberRecord, 'instance'>,
  expected: Program,
  signal: AbortSignal,
): Promise<string> {
  const running = `/proc/${instance.pid}/exe`;
  return (await digestOfFile(running)) === expected.digest
    ? expected.version
    : programVersion(running, signal);
}
