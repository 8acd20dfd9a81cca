import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import { loopback } from '../../../shared/system/ports.ts';
import type { Site } from '../members/member.ts';
import { ensureDatabase, inDatabase, localDsn } from '../stores/postgres.ts';
import { dumpTable, loadTable, readTable, type Table } from '../stores/table.ts';

const database = 'vault';
export const table = 'vault_kv_store';

/** Makes the vault's database, with a role that can touch no other table, and returns the URL to it. */
export async function prepareDatabase(site: Site): Promise<string> {
  const password = randomBytes(24).toString('hex');
  await ensureDatabase(site, database);
  await inDatabase(site, database, async (client) => {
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
  return `postgres://vault:${password}@${loopback}:${site.port('postgres')}/${database}?sslmode=disable`;
}

export async function emptyDatabase(site: Site): Promise<void> {
  await inDatabase(site, database, (client) => client.query(`TRUNCATE ${table}`));
}

export const vaultDump = 'vault.pgdump';

const tableIn = (site: Site, dir: string): Table => ({
  pgDump: site.program('pg_dump').path,
  dump: join(dir, vaultDump),
  table,
});

/** Writes a dump into `dir`, and returns its rows. */
export async function dumpVault(
  site: Site,
  dir: string,
  signal: AbortSignal,
): Promise<AsyncIterable<Uint8Array>> {
  await dumpTable(tableIn(site, dir), localDsn(site, database), signal);
  return readTable(tableIn(site, dir), signal);
}

export async function loadVault(site: Site, dir: string, signal: AbortSignal): Promise<void> {
  await prepareDatabase(site);
  await loadTable(tableIn(site, dir), localDsn(site, database), signal);
}
