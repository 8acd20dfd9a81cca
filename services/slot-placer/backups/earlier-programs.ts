import { existsSync } from 'node:fs';
import type { CallContext } from '../../../shared/contract/verbs.ts';
import { allowedProgram } from '../../../shared/control-plane/allowed.ts';
import { distributionOf } from '../../../shared/control-plane/distributions/index.ts';
import type { Host } from '../../../shared/control-plane/host.ts';
import { readPrograms, sharedPrograms } from '../../../shared/control-plane/members/programs.ts';
import { wholeStack } from '../../../shared/control-plane/stack.ts';
import { storeOf } from '../../../shared/control-plane/stores/index.ts';
import type { Program, Programs, SlotConfig } from '../../../shared/host/record.ts';
import { digestOfFile } from '../../../shared/system/digest.ts';
import { versionOf } from '../lifecycle/slot-config.ts';

/** The programs that once ran: the same files if the host has and allows them, and else their version's. */
export async function findAgain(
  host: Host,
  slotConfig: SlotConfig,
  earlier: Programs,
  context: CallContext,
): Promise<Programs> {
  const { spec } = slotConfig;
  const isSame = async ({ path, digest }: Program): Promise<boolean> =>
    (await digestOfFile(allowedProgram(host, path))) === digest;
  const store = storeOf(spec)
    .members(spec)
    .map(({ name }) => name);
  const paths: Record<string, string> = {};
  for (const [name, program] of Object.entries(earlier)) {
    const fits =
      (store.includes(name) || program.version === spec.version) &&
      (await isSame(program).catch(() => false));
    const find = (): Promise<Record<string, string>> =>
      store.includes(name)
        ? storeOf(spec).findPrograms(host, spec, context)
        : distributionOf(spec).findPrograms(host, slotConfig, spec.version, context);
    const path = fits ? program.path : (await find())[name];
    if (path) paths[name] = path;
  }
  const programs = await readPrograms(paths, slotConfig, context.signal);
  versionOf(slotConfig, programs, spec.version);
  return programs;
}

/** The programs of those members without a slot that have none yet. */
export function missingPrograms(
  host: Host,
  slotConfig: SlotConfig,
  present: Programs,
  context: CallContext,
): Promise<Programs> {
  return sharedPrograms(
    host,
    wholeStack(slotConfig).filter(({ name }) => !present[name] || !existsSync(present[name].path)),
    slotConfig.spec,
    context,
    present,
  );
}
