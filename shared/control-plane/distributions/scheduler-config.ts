// With --config, kube-scheduler ignores --kubeconfig and --profiling, and takes its lease's name from the file.
import { isMap } from 'yaml';
import * as z from 'zod';
import { quote } from '../../contract/fields.ts';
import { decodeText } from '../../contract/text.ts';
import { parseYaml } from '../../contract/yaml.ts';
import { documentIn } from '../../contract/yaml-document.ts';
import { BatonError, messageOf } from '../../system/errors.ts';

/** A field that may only repeat what Baton sets. */
const fixed = (wanted: string, spellings = new RegExp(`^(${wanted})?$`)): z.ZodType =>
  z
    .unknown()
    .refine((value) => spellings.test(String(value ?? '')), {
      error: ({ input }) =>
        `must be ${wanted} or left out, since a roll hands over the lease kube-system/kube-scheduler; got ${quote(input)}`,
    })
    .optional();

/** The scheduler itself checks the other fields, when it is tried out in the new slot. */
const schedulerConfig = z.looseObject({
  kind: z.literal('KubeSchedulerConfiguration'),
  clientConnection: z.looseObject({}).optional(),
  leaderElection: z
    .looseObject({
      // Kubernetes reads YAML 1.1, which has more words for true.
      leaderElect: fixed('true', /^(true|yes|y|on)?$/i),
      resourceLock: fixed('leases'),
      resourceName: fixed('kube-scheduler'),
      resourceNamespace: fixed('kube-system'),
    })
    .optional(),
});

/** The text of a user's file, unless it contradicts what a roll needs. `where` names the file. */
export function checkSchedulerConfig(where: string, bytes: Buffer): string {
  try {
    parseYaml(schedulerConfig, bytes, 'BadSpec');
  } catch (error) {
    throw new BatonError('BadSpec', `${where}: ${messageOf(error)}`, { cause: error });
  }
  return decodeText(bytes).text;
}

/** A checked text with the slot's connection. The other values keep their spelling, and so their meaning in YAML 1.1. */
export function connectScheduler(text: string, kubeconfig: string): string {
  const document = documentIn(text, false);
  if (!document) throw new BatonError('DamagedState', "the slot's copy of the scheduler's --config is empty");
  const connection = document.get('clientConnection');
  if (isMap(connection)) connection.set('kubeconfig', kubeconfig);
  else document.set('clientConnection', { ...document.toJS().clientConnection, kubeconfig });
  if (document.toJS().enableProfiling == null) document.set('enableProfiling', false);
  // The scheduler takes a text that begins with a brace for JSON, in which the new keys would need quotes.
  if (isMap(document.contents)) document.contents.flow = false;
  // `baton eject` rewrites paths, and would not find one that was folded.
  return document.toString({ lineWidth: 0, directives: false });
}
