import { unreadiness } from '../../../host/access.ts';
import type { CustomDistribution } from '../../../host/definitions.ts';
import { caNames } from '../../../host/keys.ts';
import type { SlotConfig } from '../../../host/record.ts';
import { discard } from '../../../host/removal.ts';
import { BatonError } from '../../../system/errors.ts';
import { makePrivateDir } from '../../../system/files.ts';
import { acceptsConnections } from '../../../system/ports.ts';
import { missingMark } from '../../members/mark.ts';
import type { Member } from '../../members/member.ts';
import { issueTo } from '../../pki/certificates.ts';
import { initialiseCredentials, renewAdmin } from '../../pki/credentials.ts';
import { storeClientTls } from '../../stores/tls.ts';
import type { Distribution } from '../distribution.ts';
import { namesOf } from '../kubernetes/apiserver.ts';
import { checkPlaceholders, fill, programFor, purposeOf, servingFile } from './placeholders.ts';

function unpack({ spec, custom }: SlotConfig): [string, CustomDistribution] {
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
    async prepare(slot) {
      makePrivateDir(slot.file('data'));
      makePrivateDir(slot.sharedFile('data'));
      await Promise.all([
        storeClientTls(slot),
        issueTo(slot.file(servingFile), slot.pki(caNames.server), {
          commonName: name,
          hosts: namesOf(slot),
        }),
        renewAdmin(slot),
      ]);
      return {
        program: slot.program(name).path,
        args: command.slice(1).map((each) => fill(each, slot)),
        env: Object.fromEntries(Object.entries(env).map(([key, value]) => [key, fill(value, slot)])),
      };
    },
    gate: {
      passes: gate.passes,
      async probe({ slot, logPath, signal, client }) {
        const missing = gate.logMark && missingMark(logPath, gate.logMark);
        if (missing) return missing;
        if (!(await acceptsConnections(slot.port('server')))) return 'it is not listening';
        const api = client('server', () => slot.api());
        return unreadiness(api, slot.config, signal);
      },
    },
  };
}

/** Any server that can share a store, as the host's config describes it. */
export const custom: Distribution = {
  members: (slotConfig) => [serverFor(...unpack(slotConfig))],
  check: (_, slotConfig) => checkPlaceholders(...unpack(slotConfig)),
  async findPrograms(_, slotConfig, version) {
    const [name, definition] = unpack(slotConfig);
    return { [name]: programFor(definition, version) };
  },
  initialise: initialiseCredentials,
  furnish: async (slot) => discard(slot.file('data')),
};
