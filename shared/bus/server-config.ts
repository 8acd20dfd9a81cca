import { accountNames, accountsFor, type User } from './accounts.ts';

/** How long a client may take over TLS, and over its login. The server's own 2 s are too few on a busy host. */
export const handshakeSeconds = 30;

/** What every nats-server that Baton configures has. `sync` is false for 2.9, which lacks that setting. */
export function serverSettings(users: User[], storeDir: string, sync: boolean): object {
  return {
    jetstream: {
      store_dir: storeDir,
      // By default the limit is a share of the room at the start, so a server that started on a full disk would stay full.
      max_file_store: 2 ** 40,
      // Otherwise a power cut loses up to two minutes of what was acknowledged.
      ...(sync && { sync_interval: 'always' }),
    },
    authorization: { timeout: handshakeSeconds },
    system_account: accountNames.system,
    accounts: accountsFor(users),
  };
}
