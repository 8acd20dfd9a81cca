import {
  cpSync,
  existsSync,
  lstatSync,
  readdirSync,
  readFileSync,
  rmdirSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { otherSlot } from '../../../contract/fields.ts';
import { discard } from '../../../host/removal.ts';
import { listIfPresent, makePrivateDir } from '../../../system/files.ts';
import { timestamp } from '../../../system/time.ts';
import { Slot } from '../../members/slot.ts';
import { dataDir } from './flags.ts';

const link = 'baton-users';
const skips = 'baton-skips';

/** The manifests of k3s's add-ons. It writes them again at each start. */
const addons = [
  ...['coredns', 'gateway-api-crd', 'local-storage', 'runtimes', 'traefik'],
  ...[
    'aggregated-metrics-reader',
    'auth-delegator',
    'auth-reader',
    'metrics-apiservice',
    'metrics-server-deployment',
    'metrics-server-service',
    'resource-reader',
  ].map((name) => `metrics-server/${name}`),
].map((name) => `${name}.yaml`);
/** Likewise, but these give k3s's own controllers the rights that they need to start. */
const roles = ['ccm.yaml', 'rolebindings.yaml'];

const isMadeAgain = (file: string): boolean =>
  [link, ...addons, ...roles].includes(file) || (dirname(file) === skips && file.endsWith('.skip'));

const usersDir = ({ host, record }: Slot): string => host.layout.cluster(record.name, 'manifests');
const slotDir = (slot: Slot): string => join(dataDir(slot), 'server', 'manifests');
const otherDir = (slot: Slot): string => slotDir(new Slot(slot.cluster, otherSlot(slot.name)));

function areEqual(...paths: [string, string]): boolean {
  const [one, other] = paths.map(
    (path) => statSync(path, { throwIfNoEntry: false })?.isFile() && readFileSync(path),
  );
  return Boolean(one && other && one.equals(other));
}

/** Copies a file or a link. Node 26 refuses a link to a directory without `recursive`, although it is not followed. */
const copyEntry = (from: string, to: string): void => cpSync(from, to, { recursive: true });

/** Moves a file to where no server applies it. */
function setAside({ host, record }: Slot, dir: string, file: string): void {
  const kept = host.layout.cluster(record.name, 'manifests-set-aside', timestamp(), file);
  makePrivateDir(dirname(kept));
  copyEntry(join(dir, file), kept);
  discard(join(dir, file));
}

/** Moves a file to the users' directory, and sets aside the one that it replaces. */
function giveToUsers(slot: Slot, dir: string, file: string): void {
  const [source, target] = [join(dir, file), join(usersDir(slot), file)];
  if (!areEqual(source, target)) {
    if (lstatSync(target, { throwIfNoEntry: false })) setAside(slot, usersDir(slot), file);
    makePrivateDir(dirname(target));
    copyEntry(source, target);
  }
  discard(source);
}

/** Removes a slot's directory of manifests. It deletes what is made again, and `move` must take each other file away. */
function vacate(dir: string, move: (file: string) => void, below = ''): void {
  if (!existsSync(dir)) return;
  for (const name of readdirSync(join(dir, below))) {
    const file = join(below, name);
    if (lstatSync(join(dir, file)).isDirectory()) vacate(dir, move, file);
    else if (isMadeAgain(file)) discard(join(dir, file));
    else move(file);
  }
  rmdirSync(join(dir, below));
}

/**
 * A new slot applies whatever it finds as soon as it is ready, and the roll may yet be undone. So it gets
 * none of the users' files, and `.skip` files hold back its add-ons and whatever the users skip.
 */
export function setManifestsAside(slot: Slot): void {
  const own = slotDir(slot);
  vacate(own, (file) => setAside(slot, own, file));
  const usersSkips = [usersDir(slot), otherDir(slot)]
    .filter(existsSync)
    .flatMap((source) => readdirSync(source, { recursive: true, encoding: 'utf8' }))
    .filter((file) => file.endsWith('.skip'));
  makePrivateDir(join(own, skips));
  for (const file of [...usersSkips, ...addons.map((addon) => `${addon}.skip`)])
    writeFileSync(join(own, skips, basename(file)), '');
}

/** Empties the directory of the slot that serves, before it starts anew. */
export function resetManifests(slot: Slot): void {
  vacate(slotDir(slot), (file) => giveToUsers(slot, slotDir(slot), file));
}

/** Lets this slot apply its add-ons and the users' manifests, with those that they put in the other slot's own directory. */
export function takeManifests(slot: Slot): void {
  const [users, own, other] = [usersDir(slot), slotDir(slot), otherDir(slot)];
  // A link that leads nowhere would keep k3s from applying any file.
  makePrivateDir(users);
  makePrivateDir(own);
  vacate(other, (file) => {
    // A file that both slots have may be an add-on that only a later k3s knows.
    if (existsSync(join(own, file))) setAside(slot, other, file);
    else giveToUsers(slot, other, file);
  });
  if (!existsSync(join(own, link))) symlinkSync(users, join(own, link));
  for (const name of listIfPresent(join(own, skips)))
    if (isMadeAgain(join(skips, name))) discard(join(own, skips, name));
}
