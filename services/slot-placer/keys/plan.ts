// Works out the keys of a roll's new slot.
import type { Check } from '../../../shared/contract/check.ts';
import type { ClusterSpec } from '../../../shared/contract/cluster.ts';
import { terminates } from '../../../shared/contract/front.ts';
import type { Rotation } from '../../../shared/contract/keys.ts';
import type { OperationOf, SlotChange } from '../../../shared/contract/operation.ts';
import { encryptionInUse } from '../../../shared/control-plane/distributions/settings.ts';
import { Slot } from '../../../shared/control-plane/members/slot.ts';
import { allowsSuccessor } from '../../../shared/control-plane/pki/certificates.ts';
import { whyNoRotation } from '../../../shared/control-plane/pki/encryption-keys.ts';
import { revocationsOf, stillAccepted } from '../../../shared/host/credentials.ts';
import { caNames, generationAfter, newestOf, openRotations, setOf } from '../../../shared/host/keys.ts';
import type { KeySet, SlotConfig } from '../../../shared/host/record.ts';
import { BatonError } from '../../../shared/system/errors.ts';
import type { Cluster } from '../lifecycle/cluster.ts';
import { dependentsCheck } from './dependents.ts';

function requireRotatable(slot: Slot, { of }: OperationOf<'rotate'>): void {
  const { name, distribution, args } = slot.spec;
  if (distribution === 'k3s')
    throw new BatonError(
      'NotAllowed',
      `${name} runs k3s, which keeps its keys in its own store, so Baton cannot rotate them`,
    );
  if (distribution === 'custom')
    throw new BatonError(
      'NotAllowed',
      `${name} runs a custom server, and Baton cannot tell whether that accepts two keys at once, so it cannot rotate them`,
    );
  if (of !== 'encryption' || setOf(slot.config, of).accepted.length > 1) return;
  const reloads = args?.apiserver?.some((flag) =>
    /^--encryption-provider-config-automatic-reload($|=[1tT])/.test(flag),
  );
  const why = reloads
    ? 'its server reloads your file by itself: remove --encryption-provider-config-automatic-reload first'
    : whyNoRotation(encryptionInUse(slot));
  if (why)
    throw new BatonError('NotAllowed', `the encryption key of ${name} cannot be rotated, since ${why}`);
}

/** The record decides, so a command that is repeated after a crash or an abort goes on where the last one stopped. */
function nextStage({ config, record }: Slot, { of, finish }: OperationOf<'rotate'>): Rotation['stage'] {
  const open = openRotations(config);
  const own = open.find((each) => each.of === of);
  if (own?.stage === 'accept' && !finish) return 'issue';
  if (own?.stage === 'issue' && finish) return 'drop';
  const other = own ?? (finish ? undefined : open[0]);
  if (!other && !finish) return 'accept';
  const command = `baton rotate ${record.name} ${other?.of ?? of}`;
  if (!other)
    throw new BatonError(
      'WrongPhase',
      `${record.name} has no open rotation of ${of}: \`${command}\` begins one`,
    );
  throw new BatonError(
    'WrongPhase',
    other.stage === 'issue'
      ? `${record.name} has an open rotation of ${other.of}: end it first, with \`${command} --finish\``
      : `the rotation of ${other.of} in ${record.name} has stopped halfway: run \`${command}\` again first`,
  );
}

function setAt(stage: Rotation['stage'], present: KeySet): KeySet {
  const newest = newestOf(present);
  if (stage === 'accept') return { issuer: present.issuer, accepted: [newest, generationAfter(newest)] };
  return { issuer: newest, accepted: stage === 'issue' ? present.accepted : [newest] };
}

/** An adopted CA may forbid CAs below itself, and then cannot vouch for its successor. */
function crossSigningCheck(slot: Slot): Check[] {
  const strict = Object.values(caNames).filter((name) => !allowsSuccessor(slot.issuer(name)));
  if (strict.length === 0) return [];
  const message = `the old ${strict.join(' and ')} may not sign another CA, so a client or a node that trusts only the old CA could no longer verify the server. First give each a new kubeconfig or node-config, which now have both CAs`;
  return [{ name: 'crossSigning', level: 'advisory', message }];
}

const isOffHost = ({ store }: ClusterSpec): boolean => Boolean(store.dsnFile ?? store.external);

/** Whether a roll to `next` puts data that outlives the host under a key of which the host may have the only copy. */
export function needsKeyCopy(serving: SlotConfig, next: ClusterSpec, rotation?: Rotation): boolean {
  if (!isOffHost(next)) return false;
  return rotation
    ? rotation.of === 'encryption' && rotation.stage !== 'drop'
    : serving.keys?.encryption !== undefined && !isOffHost(serving.spec);
}

function keyCopyCheck({ config }: Slot, next: ClusterSpec, rotation?: Rotation): Check[] {
  if (next.backup?.copyTo || !needsKeyCopy(config, next, rotation)) return [];
  const message =
    "Baton's encryption key would exist only on this host, and your store's data could never be read if the host were lost: set backup.copyTo, or be sure to copy this roll's backup yourself";
  return [{ name: 'keyCopy', level: 'advisory', message }];
}

/** Only the terminating front refuses a revoked credential. */
export function requireRevocationsKept({ host, name }: Cluster, target: SlotConfig): void {
  const revoked = terminates(target.spec) ? [] : stillAccepted(revocationsOf(host.layout, name), target);
  if (revoked.length > 0)
    throw new BatonError(
      'NotAllowed',
      `a pass-through front would accept the revoked credentials again, such as ${revoked[0]?.id}: first retire their CA with \`baton rotate ${name} ca\``,
    );
}

/** Only a rotation changes the keys. Every other roll keeps them, a rollback too. */
export async function planKeys(
  cluster: Cluster,
  change: SlotChange,
  spec: ClusterSpec,
  signal: AbortSignal,
): Promise<{ keys: SlotConfig['keys']; rotation?: Rotation; checks: Check[] }> {
  const slot = new Slot(cluster);
  const { keys } = slot.config;
  requireRevocationsKept(cluster, { spec, keys });
  if (change.kind !== 'rotate') return { keys, checks: keyCopyCheck(slot, spec) };
  requireRotatable(slot, change);
  const [{ of }, stage] = [change, nextStage(slot, change)];
  return {
    keys: { ...keys, [of]: setAt(stage, setOf(slot.config, of)) },
    rotation: { of, stage },
    checks: [
      ...keyCopyCheck(slot, spec, { of, stage }),
      ...(stage === 'issue' && of === 'ca' ? crossSigningCheck(slot) : []),
      ...(stage === 'drop' && of !== 'encryption'
        ? [await dependentsCheck(slot, of, change.elsewhere ?? [], signal)]
        : []),
    ],
  };
}
