import { BatonError } from '../../system/errors.ts';
import { sqlStateOf } from './driver.ts';
import { queryDsn } from './query.ts';

const tooManyConnections = '53300';

// Sessions of this role in this database are taken to be the serving kine's.
const roomQuery = `
  WITH sessions AS (
    SELECT datname = current_database() AS here, usename = current_user AS ours
    FROM pg_stat_activity WHERE datname IS NOT NULL AND usename IS NOT NULL
  )
  SELECT least(
    current_setting('max_connections')::int
      - (SELECT count(*) FROM sessions WHERE NOT (here AND ours))
      - CASE WHEN rolsuper THEN 0 ELSE current_setting('superuser_reserved_connections')::int
          + coalesce(current_setting('reserved_connections', true)::int, 0) END,
    CASE WHEN NOT rolsuper AND rolconnlimit >= 0
      THEN rolconnlimit - (SELECT count(*) FROM sessions WHERE ours AND NOT here) END,
    CASE WHEN NOT rolsuper AND datconnlimit >= 0
      THEN datconnlimit - (SELECT count(*) FROM sessions WHERE here AND NOT ours) END
  )::int AS room
  FROM pg_roles, pg_database WHERE rolname = current_user AND datname = current_database()`;

/** How many connections kines could have. If Postgres cannot be asked, the new slot's kine will say why. */
function roomIn(dsn: string): Promise<number | undefined> {
  return queryDsn<{ room: number }>(dsn, roomQuery).then(
    ([row]) => row?.room,
    (error) => (sqlStateOf(error) === tooManyConnections ? 0 : undefined),
  );
}

/** A kine that is refused a connection fails a request, so both slots' pools must fit at their fullest. */
export async function checkConnections(dsn: string, needed: number): Promise<string> {
  const room = await roomIn(dsn);
  if (room === undefined || room >= needed)
    return `two slots may need ${needed} connections to Postgres, which ${room === undefined ? 'could not be asked' : `has room for ${room}`}`;
  throw new BatonError(
    'DatabaseFull',
    `two slots may need ${needed} connections to Postgres, which has ${room > 0 ? `room for ${room}` : 'none to spare'}: raise max_connections (or the limit of the role or database), or lower store.maxConnections`,
  );
}
