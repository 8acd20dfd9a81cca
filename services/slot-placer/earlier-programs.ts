import { existsSync } from 'node:fs';
import type { CallContext } from '../../shared/contract/verbs.ts';
import type { Program, Programs, Recipe } from '../../shared/host/record.ts';
import { digestOfFile } from '../../shared/system/digest.ts';
import { allowedProgram } from './allowed.ts';
import { distributionOf } from './distributions/index.ts';
import type { Host } from './host.ts';
import { readPrograms, sharedPrograms } from './programs.ts';
import { versionOf } from './spec.ts';
import { wholeStack } from './stack.ts';
import { storeOf } from './stores/index.ts';

/** The programs that once ran: the same files if the host has and allows them, and else their version's. */
export async function findAgain(
  host: Host,
  recipe: Recipe,
  earlier: Programs,
  context: CallContext,
): Promise<Programs> {
  const { spec } = recipe;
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
        ? storeOf(spec).findPrograms(host, context)
        : distributionOf(spec).findPrograms(host, recipe, spec.version, context);
    const path = fits ? program.path : (await find())[name];
    if (path) paths[name] = path;
  }
  const programs = await readPrograms(paths, recipe, context.signal);
  versionOf(recipe, programs, spec.version);
  return programs;
}

/** The programs of those members without a slot that have none yet. */
export function missingPrograms(
  host: Host,
  recipe: Recipe,
  present: Programs,
  context: CallContext,
): Promise<Programs> {
  return sharedPrograms(
    host,
    wholeStack(recipe).filter(({ name }) => !present[name] || !existsSync(present[name].path)),
    recipe.spec,
    context,
    present,
  );
}
