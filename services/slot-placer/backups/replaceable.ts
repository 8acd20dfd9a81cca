import type { ClusterSpec } from '../../../shared/contract/cluster.ts';
import { belongingOf, type Claim } from '../../../shared/control-plane/stores/belonging.ts';
import { type Mark, markIn } from '../../../shared/control-plane/stores/contents.ts';
import { storeOf } from '../../../shared/control-plane/stores/index.ts';
import { BatonError, messageOf } from '../../../shared/system/errors.ts';

/**
 * Looks at the user's database before a restore or a recovery writes to it, and refuses one that holds another
 * cluster, whatever `--force` says.
 */
export async function requireReplaceable(
  spec: ClusterSpec,
  claim: Claim,
): Promise<{ isAbsent?: boolean; mark?: Mark }> {
  const contents = await storeOf(spec)
    .survey?.(spec)
    ?.catch((error) => {
      throw new BatonError('NotAnswering', `the database cannot be read: ${messageOf(error)}`);
    });
  const found = contents && belongingOf(contents, claim);
  if (found?.is === 'foreign')
    throw new BatonError(
      'WrongStore',
      `the database that ${spec.store.dsnFile} names ${found.why}. Check the DSN. Nothing was changed`,
    );
  return { isAbsent: contents?.isAbsent, mark: contents && markIn(contents) };
}
