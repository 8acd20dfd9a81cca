import { dnsLabel } from '../../shared/contract/fields.ts';
import { parseInput } from '../../shared/contract/parse.ts';

/** A cluster's name goes into subjects and paths, so it is checked before anything is sent. */
export function clusterName(name: string): string {
  return parseInput(dnsLabel, name, 'BadRequest');
}
