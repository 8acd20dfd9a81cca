// The operator's rotations, and what must hold of the keys that servers run with.
import { setOf, stemOf } from '../../shared/host/keys.ts';
import { layout } from './world/host.ts';
import { living, pass, violate, world } from './world/kernel.ts';

const of = 'service-account';

export class KeyGuarantees {
  #known = new Set();
  #retired = new Set();

  /** A server reads its keys as it starts. */
  started(server, record) {
    const { issuer, accepted } = setOf(record.slots[server.slot], of);
    const read = (generation) =>
      world.host.disk.find(layout.pki(record.name, `${stemOf(of, generation)}.key`))?.text;
    Object.assign(server, { signs: read(issuer), accepts: accepted.map(read) });
    if (!server.accepts.every(Boolean)) violate('a server has its keys', `${accepted} are ${server.accepts}`);
    const back = server.accepts.find((key) => this.#retired.has(key));
    if (back) violate('a retired key never comes back', `slot ${server.slot} accepts ${back}`);
    for (const other of living(({ signs }) => signs))
      if (!server.accepts.includes(other.signs) || !other.accepts.includes(server.signs))
        violate("two servers accept each other's tokens", `${server.signs} beside ${other.signs}`);
    for (const key of server.accepts) this.#known.add(key);
  }

  /** A key counts as retired once the operator has been told so. */
  finished(record) {
    const { issuer } = setOf(record.slots[record.activeSlot], of);
    const kept = world.host.disk.find(layout.pki(record.name, `${stemOf(of, issuer)}.key`))?.text;
    for (const key of this.#known) if (key !== kept) this.#retired.add(key);
  }
}

/** Backs up, rotates and finishes, repeating a command that did not succeed, and then tries to go back. */
export async function rotateKeys(client, cluster) {
  const { random, guarantees } = world;
  const ask = (verb, input) => client.ask(verb, { cluster, ...input }).catch(() => undefined);
  async function succeeds(id, finish) {
    await ask('rotate', { id, of, finish, now: true, force: true });
    const report = () => guarantees.reports().find((each) => each.id === id);
    if (random.chance(0.1)) await pass(random.between(1, 3000)).then(() => ask('abort', { id }));
    for (const until = world.now + 60_000; !report() && world.now < until; ) await pass(200);
    return report()?.outcome === 'succeeded';
  }
  const backup = await ask('backup');
  if (!(await succeeds('rotate-1'))) await succeeds('rotate-2');
  if ((await succeeds('rotate-3', true)) && !guarantees.natsLostData)
    guarantees.keys.finished(guarantees.record);
  if (backup) await ask('restore', { id: 'restore-keys', backup: backup.name });
}
