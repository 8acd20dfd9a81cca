import { BatonError } from '../../../../shared/errors.ts';
import type { CustomDistribution } from '../../../../shared/host/definitions.ts';
import { accessFiles } from '../../../../shared/kube/access.ts';
import type { Site } from '../../members/member.ts';
import { leaseOverrides, storeUrl } from '../../stores/address.ts';
import { storeClientFiles } from '../../stores/tls.ts';
import { authorities, serviceAccountKeyFile } from '../kubernetes/credentials.ts';

export const servingFile = 'server.pem';

const values: Record<string, (site: Site) => string | number> = {
  cluster: ({ record }) => record.name,
  version: ({ spec }) => spec.version,
  slot: ({ slot }) => slot,
  slotDir: (site) => site.file('data'),
  sharedDir: (site) => site.sharedFile('data'),
  port: (site) => site.port('server'),
  frontPort: ({ record }) => record.front.port,
  advertiseAddress: ({ record }) => record.front.advertiseAddress,
  storeUrl,
  storeOverrides: leaseOverrides,
  storeCa: (site) => storeClientFiles(site).ca ?? '',
  storeCert: (site) => storeClientFiles(site).certificate ?? '',
  storeKey: (site) => storeClientFiles(site).key ?? '',
  serverCa: (site) => site.pki(accessFiles.ca),
  serverCert: (site) => site.file(servingFile),
  serverKey: (site) => site.file(servingFile),
  clientCa: (site) => site.pki(`${authorities.client}.crt`),
  requestHeaderCa: (site) => site.pki(`${authorities.requestHeader}.crt`),
  serviceAccountKey: (site) => site.pki(serviceAccountKeyFile),
};

/** `{name}` is a placeholder, and `{{name}}` is the text `{name}`. */
function replace(text: string, lookUp: (name: string) => string): string {
  return text.replace(/\{(\{[\w.]+\})\}|\{([\w.]+)\}/g, (_, literal, name) => literal ?? lookUp(name));
}

export const purposeOf = (port: string): string => `port.${port}`;

export function fill(text: string, site: Site): string {
  return replace(text, (name) => String(values[name]?.(site) ?? site.port(name)));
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
