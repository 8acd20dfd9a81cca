import { stackOf } from '../../shared/contract/cluster.ts';
import { slotOf } from '../../shared/host/record.ts';
import { readVaultKeys, vaultFiles, vaultUrl } from '../../shared/host/vault.ts';
import { BatonError } from '../../shared/system/errors.ts';
import { exportLine } from '../../shared/system/shell.ts';
import { localLayout } from '../terminal/arguments.ts';
import { localRecord } from '../terminal/local-record.ts';
import { type JsonOption, print } from '../terminal/output.ts';

export async function run(name: string, options: JsonOption): Promise<void> {
  const layout = localLayout();
  const record = localRecord(layout, name);
  const keys = stackOf(slotOf(record).spec).includes('vault') && readVaultKeys(layout, name);
  if (!keys) throw new BatonError('BadRequest', `${name} has no vault: add vault to its stack`);
  // OpenBao reads Vault's variables too.
  const variables = {
    VAULT_ADDR: vaultUrl(record),
    VAULT_CACERT: layout.pki(name, vaultFiles.ca),
    VAULT_TOKEN: keys.rootToken,
  };
  print(options, variables, () => exportLine(variables));
}
