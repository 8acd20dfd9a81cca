import { stackOf } from '../../shared/contract/cluster.ts';
import { localLayout } from '../../shared/host/layout.ts';
import { slotOf } from '../../shared/host/record.ts';
import { readVaultKeys, vaultFiles, vaultUrl } from '../../shared/host/vault.ts';
import { BatonError } from '../../shared/system/errors.ts';
import { exportLine } from '../../shared/system/shell.ts';
import { localRecord } from '../terminal/local-record.ts';
import { type JsonOption, print } from '../terminal/output.ts';
import { clusterArgument, json, type Verb } from '../terminal/verb.ts';

async function run(name: string, options: JsonOption): Promise<void> {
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

export const verb: Verb = {
  summary: "print the address and root token of a cluster's vault, on its host",
  description:
    "Prints the address, CA and root token of a cluster's vault as shell variables, for `eval`. Run it on the cluster's host.",
  arguments: [clusterArgument],
  flags: [json],
  examples: ['prod'],
  run,
};
