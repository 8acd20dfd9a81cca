import type { Client, ClientConfig } from 'pg';

/** A client that is yet to connect. The library is loaded here, so that a host with only etcd never holds it. */
export async function postgresClient(config: ClientConfig): Promise<Client> {
  const { default: pg } = await import('pg');
  // A lost connection also fails the query that is under way.
  return new pg.Client(config).on('error', () => {});
}

/** The code of an error that Postgres itself has sent. */
export function sqlStateOf(error: unknown): string | undefined {
  return error instanceof Error && 'severity' in error && 'code' in error ? String(error.code) : undefined;
}
