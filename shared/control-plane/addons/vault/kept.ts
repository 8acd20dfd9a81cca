// A vault that has left the stack keeps its data in Baton's Postgres, for the day that it is added again.
import { existsSync } from 'node:fs';
import { storeDirOf } from '../../../host/record/store-dirs.ts';
import type { Member } from '../../members/member.ts';
import type { Slot } from '../../members/slot.ts';
import { recorded } from '../../members/start.ts';
import { membersOf, vaultsPostgres } from '../../stack.ts';
import { postgres } from '../../stores/postgres.ts';
import { hasDatabase } from './database.ts';
import { hasKeys } from './member.ts';

export const hasPostgres = ({ config }: Slot): boolean =>
  membersOf(config).some(({ name }) => name === postgres.name);

/** The Postgres that ran only for a vault, and has left the stack with it. */
export function dormantPostgres(slot: Slot): Member[] {
  const { host, record } = slot;
  const data = host.layout.cluster(record.name, storeDirOf(record, postgres.name));
  return hasKeys(slot) && !hasPostgres(slot) && existsSync(data) ? [vaultsPostgres] : [];
}

/** Whether a Postgres that runs has a vault's data. The keys alone may be left from a former store. */
export async function hasVaultData(slot: Slot): Promise<boolean> {
  return hasKeys(slot) && recorded(slot, postgres) !== undefined && hasDatabase(slot);
}
