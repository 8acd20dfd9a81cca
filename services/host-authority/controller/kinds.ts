import type { KubernetesObject } from '@kubernetes/client-node';
import { unreadableMessage } from '../../../shared/contract/conditions.ts';
import type { SlotName } from '../../../shared/contract/fields.ts';
import type { Condition } from '../../../shared/contract/status.ts';
import { readInstall, readRelease } from '../../../shared/host/install-record.ts';
import { failureOf } from '../../../shared/system/errors.ts';
import type { Authority } from '../authority.ts';
import type { Again } from './worker.ts';

export const apiVersion = 'baton.internal/v1alpha1';

/** An object of any of the three kinds. deploy/crds.yaml has their schemas, which the API enforces. */
export interface Watched extends KubernetesObject {
  spec?: {
    host?: string;
    installation?: string;
    selectedSlot?: SlotName;
    frontBackend?: string;
    account?: string;
  };
  status?: { conditions?: Condition[] };
}

export interface Kind {
  plural: string;
  statusOf(authority: Authority, object: Watched): Promise<{ status: object; again?: Again }>;
}

/** The installation that an object names, or else the one of its own name, or else the host's first. */
function subjectOf(authority: Authority, { spec, metadata }: Watched): string | undefined {
  const names = authority.names();
  return spec?.installation ?? names.find((name) => name === metadata?.name) ?? names[0];
}

export const kcpInstallation: Kind = {
  plural: 'kcpinstallations',
  async statusOf(authority, object) {
    const { status, seen } = await authority.assess(
      subjectOf(authority, object),
      object.spec?.selectedSlot,
      object.status?.conditions ?? [],
      authority.context.signal,
    );
    // No file changes when a part that hangs recovers, so only another look can notice that.
    if (!seen || seen.unresponsive?.length) return { status, again: 'retry' };
    const { staleInMs } = seen.lease;
    return { status, again: staleInMs === undefined ? undefined : { afterMs: staleInMs + 1 } };
  },
};

/** The object that stands for the host unless its users make their own. */
export async function hostKcp(authority: Authority): Promise<Watched> {
  const { host, signal } = authority.context;
  const [installation] = authority.names();
  const { activeSlot, frontBackend } = (await authority.assess(installation, undefined, [], signal)).status;
  return {
    apiVersion,
    kind: 'KcpInstallation',
    metadata: { name: 'host-kcp' },
    spec: { host, installation, selectedSlot: activeSlot, frontBackend },
  };
}

function accountKind(
  plural: string,
  read: (authority: Authority, account: string | undefined) => object,
): Kind {
  return {
    plural,
    async statusOf(authority, { spec }) {
      try {
        return { status: read(authority, spec?.account) };
      } catch (error) {
        const { code, message } = failureOf(error);
        if (code === 'BadAccount') return { status: { reason: code, message } };
        authority.context.log.error({ err: error }, 'the host cannot be read');
        return { status: { reason: code, message: unreadableMessage }, again: 'retry' };
      }
    },
  };
}

export const kinds = [
  kcpInstallation,
  accountKind('hostinstalls', ({ context }, account) => readInstall(context.layout, account)),
  accountKind('hostreleases', ({ context }, account) => readRelease(context.layout, account)),
];
