import { existsSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { V1CustomResourceDefinition } from '@kubernetes/client-node';
import { parseAllDocuments } from 'yaml';
import type { CallContext } from '../../../contract/verbs.ts';
import { withBound } from '../../../host/bounds.ts';
import type { Program } from '../../../host/record.ts';
import { applyObject, paths } from '../../../kube/objects.ts';
import { BatonError } from '../../../system/errors.ts';
import { lastingProblem } from '../../../system/time.ts';
import { externalSecretsCrds } from '../../../tools/index.ts';
import type { Host } from '../../host.ts';
import { toolPrograms } from '../../members/programs.ts';
import type { Slot } from '../../members/slot.ts';
import { asAdmin } from '../access.ts';

export const tool = 'external-secrets';
export const group = 'external-secrets.io';
const digestNote = 'baton/program-digest';

const crdsBeside = ({ path }: Program): string => join(dirname(path), externalSecretsCrds);

/** The one program that is both the controller and the webhook. */
export async function findProgram(host: Host, context: CallContext): Promise<Program> {
  const program = (await toolPrograms(host, tool, context))[tool];
  if (program && existsSync(crdsBeside(program))) return program;
  throw new BatonError(
    'ProgramUnavailable',
    `${program?.path} needs its release's CRDs beside it, in ${externalSecretsCrds}`,
  );
}

/** Installs the program's CRDs, unless it has done so. They are never removed: the users' objects would go too. */
export function installCrds(slot: Slot, program: Program, signal: AbortSignal): Promise<void> {
  return asAdmin(slot, async (api) => {
    const last = `externalsecrets.${group}`;
    const present = await api.find<V1CustomResourceDefinition>(`${paths.crds}/${last}`, { signal });
    if (present?.metadata?.annotations?.[digestNote] !== program.digest) {
      const all = parseAllDocuments(readFileSync(crdsBeside(program), 'utf8')).flatMap(
        (each) => each.toJS() ?? [],
      );
      for (const crd of all.sort(
        (a, b) => Number(a.metadata.name === last) - Number(b.metadata.name === last),
      )) {
        crd.metadata.annotations = { ...crd.metadata.annotations, [digestNote]: program.digest };
        await applyObject(api, paths.crds, crd, signal);
      }
    }
    const served = (): Promise<undefined> =>
      api.json(`/apis/${group}/v1/externalsecrets?limit=1`, { signal }).then(() => undefined);
    const problem = await lastingProblem(served, slot.host.config.bounds.gate, signal);
    if (problem)
      throw new BatonError(
        'GateFailed',
        withBound(`the CRDs of External Secrets are not served: ${problem}`, 'gate'),
      );
  });
}
