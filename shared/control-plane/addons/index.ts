import type { Part } from '../../contract/cluster.ts';
import type { Member } from '../members/member.ts';
import { cloudControllerManager } from './cloud.ts';
import { externalSecrets } from './external-secrets/controller.ts';
import { externalSecretsWebhook } from './external-secrets/webhook.ts';

/** The clients of a cluster that Baton runs beside it. They dial the front, and live through rolls. */
export const addons: Partial<Record<Part, Member>> = {
  cloudControllerManager,
  externalSecretsWebhook,
  externalSecrets,
};
