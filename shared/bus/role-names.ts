import { dnsLabel } from '../contract/fields.ts';
import type { Role } from '../contract/role.ts';
import { BatonError } from '../system/errors.ts';

export interface RoleFlags {
  host?: string[];
  operator?: string[];
  roller?: string[];
  reader?: string[];
}

export function directoryOf(role: Role): string {
  return role.kind === 'scheduler' ? role.kind : `${role.kind}-${role.name}`;
}

function label(flag: string, text: string): string {
  const { data, error } = dnsLabel.safeParse(text);
  if (data === undefined) throw new BatonError('BadRequest', `--${flag}: ${error?.issues[0]?.message}`);
  return data;
}

/** An operator, a roller or a reader is given as `NAME`, or `NAME=CLUSTER,CLUSTER`. */
export function rolesIn({
  host = [],
  operator = ['admin'],
  roller = [],
  reader = ['viewer'],
}: RoleFlags): Role[] {
  const people = Object.entries({ operator, roller, reader }).flatMap(([kind, texts]) =>
    texts.map((text) => {
      const [name = '', clusters] = text.split(/=(.*)/s);
      return {
        kind,
        name: label(kind, name),
        clusters: clusters?.split(',').map((cluster) => label(kind, cluster)),
      } as Role;
    }),
  );
  const roles: Role[] = [
    { kind: 'scheduler' },
    ...host.map((name): Role => ({ kind: 'host', name: label('host', name) })),
    ...people,
  ];
  const repeated = roles.map(directoryOf).find((each, index, all) => all.indexOf(each) !== index);
  if (repeated) throw new BatonError('BadRequest', `${repeated} is named twice`);
  return roles;
}
