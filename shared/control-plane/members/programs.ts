import { realpath } from 'node:fs/promises';
import type { ClusterSpec } from '../../contract/cluster.ts';
import type { CallContext } from '../../contract/verbs.ts';
import type { MemberRecord, Program, Programs, SlotConfig } from '../../host/record.ts';
import { digestOfFile } from '../../system/digest.ts';
import { BatonError } from '../../system/errors.ts';
import { ensureTool, programVersion, type ToolName, type Want } from '../../tools/index.ts';
import type { Host } from '../host.ts';
import type { Member } from './member.ts';

export async function readProgram(
  named: string,
  versionAt: (path: string) => Promise<string> | string,
): Promise<Program> {
  const path = await realpath(named).catch(() => {
    throw new BatonError('ProgramUnavailable', `there is no program at ${named}`);
  });
  const [version, digest] = await Promise.all([versionAt(path), digestOfFile(path)]);
  return { path, version, digest };
}

/** Asks each program for its own version: a name proves nothing. */
export async function readPrograms(
  paths: Record<string, string>,
  { spec, custom }: SlotConfig,
  signal: AbortSignal,
): Promise<Programs> {
  const read = Object.entries(paths).map(async ([name, named]) => [
    name,
    await readProgram(named, (path) =>
      programVersion(path, signal, name === spec.custom ? custom?.versionArgs : undefined),
    ),
  ]);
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

/** A tool's programs, by name. */
export async function toolPrograms(
  host: Host,
  name: ToolName,
  { signal, note }: CallContext,
  wanted: Omit<Want, 'name'> = {},
): Promise<Programs> {
  const { programs, version } = await ensureTool({ name, ...wanted }, host.tools, {
    signal,
    onProgress: note,
  });
  const read = Object.entries(programs).map(async ([program, path]) => [
    program,
    await readProgram(path, () => version),
  ]);
  return Object.fromEntries(await Promise.all(read));
}

/** The programs of those of `members` that have no slot. */
export async function sharedPrograms(
  host: Host,
  members: Member[],
  spec: ClusterSpec,
  context: CallContext,
  earlier: Programs = {},
): Promise<Programs> {
  const programs: Programs = {};
  for (const member of members)
    Object.assign(programs, await member.findPrograms?.(host, spec, context, earlier));
  return programs;
}

/** The version of what a member's process really runs, which a wrapper or a replaced file can change. */
export async function runningVersion(
  { instance, opaque }: Pick<MemberRecord, 'instance' | 'opaque'>,
  expected: Program,
  signal: AbortSignal,
): Promise<string> {
  if (opaque) return expected.version;
  const running = `/proc/${instance.pid}/exe`;
  return (await digestOfFile(running)) === expected.digest
    ? expected.version
    : programVersion(running, signal);
}
