import { BatonError } from '../../../../shared/errors.ts';
import type { CustomDistribution } from '../../../../shared/host/definitions.ts';
import type { Recipe } from '../../../../shared/host/record.ts';
import { discard } from '../../../../shared/host/removal.ts';
import { unreadiness } from '../../../../shared/kube/access.ts';
import { makePrivateDir } from '../../../../shared/system/files.ts';
import { acceptsConnections } from '../../../../shared/system/ports.ts';
import { missingMark } from '../../members/mark.ts';
import type { Member } from '../../members/member.ts';
import { issueTo } from '../../pki.ts';
import { storeClientTls } from '../../stores/tls.ts';
import type { Distribution } from '../distribution.ts';
import { namesOf } from '../kubernetes/apiserver.ts';
import { authorities, initialiseCredentials, renewAdmin } from '../kubernetes/credentials.ts';
import { checkPlaceholders, fill, programFor, purposeOf, servingFile } from './placeholders.ts';

function unpack({ spec, custom }: Recipe): [string, CustomDistribution] {
  if (!spec.custom || !custom)
    throw new BatonError('DamagedState', `the record of ${spec.name} has no custom distribution`);
  return [spec.custom, custom];
}

function serverFor(name: string, { command, env = {}, ports, gate }: CustomDistribution): Member {
  return {
    name,
    role: 'server',
    listens: true,
    opaque: true,
    ports: ['server', ...ports.map(purposeOf)],
    async prepare(site) {
      makePrivateDir(site.file('data'));
      makePrivateDir(site.sharedFile('data'));
      await Promise.all([
        storeClientTls(site),
        issueTo(site.file(servingFile), site.pki(authorities.server), {
          commonName: name,
          hosts: namesOf(site),
        }),
        renewAdmin(site),
      ]);
      return {
        program: site.program(name).path,
        args: command.slice(1).map((each) => fill(each, site)),
        env: Object.fromEntries(Object.entries(env).map(([key, value]) => [key, fill(value, site)])),
      };
    },
    gate: {
      passes: gate.passes,
      async probe({ site, logPath, signal, client }) {
        const missing = gate.logMark && missingMark(logPath, gate.logMark);
        if (missing) return missing;
        if (!(await acceptsConnections(site.port('server')))) return 'it is not listening';
        const api = client('server', () => site.api());
        return unreadiness(api, site.recipe, signal);
      },
    },
  };
}

/** Any server that can share a store, as the host's config describes it. */
export const custom: Distribution = {
  members: (recipe) => [serverFor(...unpack(recipe))],
  check: (_, recipe) => checkPlaceholders(...unpack(recipe)),
  async findPrograms(_, recipe, version) {
    const [name, definition] = unpack(recipe);
    return { [name]: programFor(definition, version) };
  },
  actsAs: ({ version }) => version,
  initialise: initialiseCredentials,
  furnish: async (site) => discard(site.file('data')),
};
