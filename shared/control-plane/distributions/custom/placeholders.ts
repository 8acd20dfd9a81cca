import { accessFiles } from '../../../host/access.ts';
import type { CustomDistribution } from '../../../host/definitions.ts';
import { caNames } from '../../../host/keys.ts';
import { BatonError } from '../../../system/errors.ts';
import type { Slot } from '../../members/slot.ts';
import { serviceAccountKeyFile } from '../../pki/credentials.ts';
import { leaseOverrides, storeUrl } from '../../stores/address.ts';
import { storeClientFiles } from '../../stores/tls.ts';

export const servingFile = 'server.pem';

const values: Record<string, (slot: Slot) => string | number> = {
  cluster: ({ record }) => record.name,
  version: ({ spec }) => spec.version,
  slot: ({ name }) => name,
  slotDir: (slot) => slot.file('data'),
  sharedDir: (slot) => slot.sharedFile('data'),
  port: (slot) => slot.port('server'),
  frontPort: ({ front }) => front.port,
  advertiseAddress: ({ front }) => front.advertiseAddress,
  storeUrl,
  storeOverrides: leaseOverrides,
  storeCa: (slot) => storeClientFiles(slot).ca ?? '',
  storeCert: (slot) => storeClientFiles(slot).certificate ?? '',
  storeKey: (slot) => storeClientFiles(slot).key ?? '',
  serverCa: (slot) => slot.pki(accessFiles.ca),
  serverCert: (slot) => slot.file(servingFile),
  serverKey: (slot) => slot.file(servingFile),
  clientCa: (slot) => slot.pki(`${caNames.client}.crt`),
  requestHeaderCa: (slot) => slot.pki(`${caNames.requestHeader}.crt`),
  serviceAccountKey: (slot) => slot.pki(serviceAccountKeyFile),
};

/** `{name}` is a placeholder, and `{{name}}` is the text `{name}`. */
function replace(text: string, lookUp: (name: string) => string): string {
  return text.replace(/\{(\{[\w.]+\})\}|\{([\w.]+)\}/g, (_, literal, name) => literal ?? lookUp(name));
}

export const purposeOf = (port: string): string => `port.${port}`;

export function fill(text: string, slot: Slot): string {
  return replace(text, (name) => String(values[name]?.(slot) ?? slot.port(name)));
}

/** A program is chosen before it has a slot, so its path may depend on the version alone. */
export function programFor({ command }: CustomDistribution, version: string): string {
  return replace(command[0] ?? '', () => version);
}

export function checkPlaceholders(
  name: string,
  { command: [program = '', ...args], env = {}, ports }: CustomDistribution,
): void {
  const refuse = (why: string): never => {
    throw new BatonError('BadConfig', `distributions.${name} in the host's config.yaml: ${why}`);
  };
  const known = [...Object.keys(values), ...ports.map(purposeOf)];
  const used = new Set<string>();
  replace(program, (each) =>
    each === 'version' ? '' : refuse(`the program's path can use {version} alone, not {${each}}`),
  );
  for (const text of [...args, ...Object.values(env)]) {
    replace(text, (each) => {
      used.add(each);
      return known.includes(each) ? '' : refuse(`{${each}} is not one of: ${known.join(', ')}`);
    });
  }
  const untold = ['port', ...ports.map(purposeOf)].find((port) => !used.has(port));
  if (untold) refuse(`the server listens, and has no port: use {${untold}} in its command or env`);
}
