// The operator's rotations and revocations, and what must hold of the keys that servers run with.
import { terminates } from '../../shared/contract/front.ts';
import { encryptionCopy } from '../../shared/control-plane/distributions/settings.ts';
import { entryFile } from '../../shared/host/credential-files.ts';
import { caNames, firstGeneration, setOf, stemOf } from '../../shared/host/keys.ts';
import { slotOf } from '../../shared/host/record.ts';
import { replaceFile } from '../../shared/system/files.ts';
import { writeStored } from '../../shared/system/stored.ts';
import { timestamp } from '../../shared/system/time.ts';
import { layout } from './world/host.ts';
import { living, pass, violate, world } from './world/kernel.ts';

export class KeyGuarantees {
  /** The kind of key that this seed watches, and may rotate. */
  of = world.random.pick(['service-account', 'ca', 'encryption']);
  /** The credential that the operator has been told is revoked. */
  revoked;
  #known = new Set();
  #retired = new Set();
  /** Whether restored data may need a retired key. A server may then read with that key, but not write. */
  #lent = false;

  #read({ name }, slot, generation) {
    const path =
      this.of === 'encryption' && generation === firstGeneration
        ? layout.slot(name, slot, encryptionCopy)
        : layout.pki(name, `${stemOf(this.of === 'ca' ? caNames.client : this.of, generation)}.key`);
    return world.host.disk.find(path)?.text;
  }

  /** A server reads its keys as it starts. */
  started(server, record) {
    const { issuer, accepted } = setOf(record.slots[server.slot], this.of);
    const read = (generation) => this.#read(record, server.slot, generation);
    Object.assign(server, { signs: read(issuer), accepts: accepted.map(read) });
    if (!server.accepts.every(Boolean)) violate('a server has its keys', `${accepted} are ${server.accepts}`);
    const back = (this.#lent ? [server.signs] : server.accepts).find((key) => this.#retired.has(key));
    if (back) violate('a retired key never comes back', `slot ${server.slot} accepts ${back}`);
    for (const other of living(({ signs }) => signs))
      if (!server.accepts.includes(other.signs) || !other.accepts.includes(server.signs))
        violate("two servers accept each other's tokens", `${server.signs} beside ${other.signs}`);
    for (const key of server.accepts) this.#known.add(key);
    if (this.of === 'encryption') world.host.secret.readBy(server);
    if (this.revoked) this.#refuses(record, server.slot);
  }

  /** Only a terminating front reads the entry, so any other needs the credential's CA to be gone. */
  #refuses(record, slot) {
    const { id, ca } = this.revoked;
    const config = record.slots[slot];
    if (!world.host.disk.find(layout.pki(record.name, entryFile('revoked', id)))?.text)
      violate('a revoked credential never comes back', `the host has no entry for ${id}`);
    if (!terminates(config.spec) && setOf(config, 'ca').accepted.includes(ca))
      violate('a revoked credential never comes back', `slot ${slot} has a pass-through front`);
  }

  /** A key counts as retired once the operator has been told so. */
  finished(record) {
    const kept = this.#read(record, record.activeSlot, setOf(slotOf(record), this.of).issuer);
    for (const key of this.#known) if (key !== kept) this.#retired.add(key);
  }

  loading() {
    this.#lent = this.of === 'encryption' && this.#retired.size > 0;
  }

  /** Once all is at rest, a retired key is left only if the restore or its `-rekey` is reported as unsuccessful. */
  judge(reports, server) {
    const outcomeOf = (id) => reports.find((each) => each.id === id)?.outcome;
    const rekeying = outcomeOf('restore-keys-rekey');
    if (outcomeOf('restore-keys') !== 'succeeded' || (rekeying && rekeying !== 'succeeded')) return;
    const left = server.accepts.find((key) => this.#retired.has(key));
    if (left) violate('a restore is followed by its rekeying', `slot ${server.slot} still accepts ${left}`);
  }
}

/** Writes the user's encryption configuration, and returns the cluster file's setting for it. */
export function encryptSecrets() {
  const configFile = layout.path('files', 'encryption.yaml');
  const providers = [{ secretbox: { keys: [{ name: 'own', secret: 'b3du' }] } }];
  replaceFile(configFile, JSON.stringify({ resources: [{ resources: ['secrets'], providers }] }));
  return { configFile };
}

/** Changes to a terminating front, and revokes a credential. No certificate is made for that, only the host's entry. */
async function revokeOne(ask, cluster) {
  const { guarantees } = world;
  const input = { id: 'file-front', dryRun: false, allowDowngrade: false, repair: false };
  const spec = () => ({ ...slotOf(guarantees.record).spec, front: 'terminate' });
  if (await insist(() => ask('apply', { ...input, spec: spec() }))) await reportOf(input.id);
  const entry = {
    id: '0123456789abcdef',
    user: 'ada',
    groups: [],
    issuedAt: timestamp(),
    expiresAt: timestamp(Date.now() + 8760 * 3.6e6),
    ca: setOf(slotOf(guarantees.record), 'ca').issuer,
    fingerprint: '',
  };
  try {
    writeStored(layout.pki(cluster, entryFile('credential', entry.id)), entry);
  } catch (error) {
    if (['ENOSPC', 'EIO'].includes(error.code ?? error.cause?.code)) return;
    throw error;
  }
  if (await insist(() => ask('revoke', { ids: [entry.id] }))) guarantees.keys.revoked = entry;
}

/** Asks a few times, since a fault or an earlier roll is often in the way. */
async function insist(ask, tries = 5) {
  return (await ask()) ?? (tries > 1 ? pass(3000).then(() => insist(ask, tries - 1)) : undefined);
}

async function reportOf(id) {
  const report = () => world.guarantees.reports().find((each) => each.id === id);
  for (const until = world.now + 60_000; !report() && world.now < until; ) await pass(200);
  return report();
}

/** Backs up, perhaps revokes, rotates and finishes, repeating a command that did not succeed, and then tries to go back. */
export async function rotateKeys(client, cluster) {
  const { random, guarantees } = world;
  const ask = (verb, input) =>
    client.ask(verb, verb === 'apply' ? input : { cluster, ...input }).catch(() => undefined);
  async function succeeds(id, finish) {
    await ask('rotate', { id, of: guarantees.keys.of, finish, now: true, force: true });
    if (random.chance(0.1)) await pass(random.between(1, 3000)).then(() => ask('abort', { id }));
    return (await reportOf(id))?.outcome === 'succeeded';
  }
  const backup = await insist(() => ask('backup'));
  if (random.chance(0.5)) await revokeOne(ask, cluster);
  if (!(await succeeds('rotate-1'))) await succeeds('rotate-2');
  if ((await succeeds('rotate-3', true)) && !guarantees.natsLostData)
    guarantees.keys.finished(guarantees.record);
  if (backup) await ask('restore', { id: 'restore-keys', backup: backup.name });
}
