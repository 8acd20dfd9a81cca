import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import { loopback } from '../../../system/ports.ts';
import type { Slot } from '../../members/slot.ts';
import { databaseExists, ensureDatabase, inDatabase, localDsn } from '../../stores/postgres.ts';
import { dumpTable, loadTable, readTable, type Table } from '../../stores/table.ts';

const database = 'vault';
export const table = 'vault_kv_store';

export const hasDatabase = (slot: Slot): Promise<boolean> => databaseExists(slot, database);

/** Makes the vault's database, with a role that can touch no other table, and returns the URL to it. */
export async function prepareDatabase(slot: Slot): Promise<string> {
  const password = randomBytes(24).toString('hex');
  await ensureDatabase(slot, database);
  await inDatabase(slot, database, async (client) => {
    const { rowCount } = await client.query("SELECT 1 FROM pg_roles WHERE rolname = 'vault'");
    // OpenBao would make the table itself, and Vault would not.
    await client.query(`
      ${rowCount ? 'ALTER' : 'CREATE'} ROLE vault LOGIN PASSWORD ${client.escapeLiteral(password)};
      ALTER DATABASE ${database} OWNER TO vault;
      CREATE TABLE IF NOT EXISTS ${table} (
        parent_path text COLLATE "C" NOT NULL, path text COLLATE "C", key text COLLATE "C", value bytea,
        PRIMARY KEY (path, key)
      );
      CREATE INDEX IF NOT EXISTS ${table}_idx ON ${table} (parent_path);
      ALTER TABLE ${table} OWNER TO vault`);
  });
  return `postgres://vault:${password}@${loopback}:${slot.port('postgres')}/${database}?sslmode=disable`;
}

export async function emptyDatabase(slot: Slot): Promise<void> {
  await inDatabase(slot, database, (client) => client.query(`TRUNCATE ${table}`));
}

export const vaultDump = 'vault.pgdump';

const tableIn = (slot: Slot, dir: string): Table => ({
  pgDump: slot.program('pg_dump').path,
  dump: join(dir, vaultDump),
  table,
});

/** Writes a dump into `dir`, and returns its rows. */
export async function dumpVault(
  slot: Slot,
  dir: string,
  signal: AbortSignal,
): Promise<AsyncIterable<Uint8Array>> {
  await dumpTable(tableIn(slot, dir), localDsn(slot, database), signal);
  return readTable(tableIn(slot, dir), signal);
}

export async function loadVault(slot: Slot, dir: string, signal: AbortSignal): Promise<void> {
  await prepareDatabase(slot);
  await loadTable(tableIn(slot, dir), localDsn(slot, database), signal);
}
