// Credentials, and the rotation of a cluster's keys.
import * as z from 'zod';
import { tryParseDuration } from './duration.ts';
import { text } from './fields.ts';
import { login } from './login.ts';

export const keyKind = z.enum(['ca', 'service-account', 'encryption']);
export type KeyKind = z.infer<typeof keyKind>;

/** One of the rolls of a rotation. */
export const rotation = z.object({
  of: keyKind.describe('Which keys are rotated.'),
  stage: z
    .enum(['accept', 'issue', 'drop'])
    .describe(
      '`accept`: the new key is accepted beside the old one. `issue`: the new key also signs or encrypts. `drop`: the old key is no longer accepted.',
    ),
});
export type Rotation = z.infer<typeof rotation>;

/** What a replica knows of its own use of an old key, while a rotation is open. */
export const oldKeyUse = z.object({
  /** Some of its front's clients whose certificates are not from the new CAs. */
  clients: z.array(z.object({ id: z.string(), user: z.string() })),
  /** When its server last signed a token with the old key, at the latest. */
  signedUntil: z.string().optional(),
});
export type OldKeyUse = z.infer<typeof oldKeyUse>;

/** The group that Baton binds to `cluster-admin`. Unlike `system:masters`, it is subject to RBAC. */
export const adminGroup = 'baton:admins';
export const mastersGroup = 'system:masters';

/** The terminating front passes a name on in a header, which could not carry any other. */
const subjectName = text(
  '1 to 253 characters, without outer spaces or control characters',
  (value) => value.length <= 253 && /^(?! )[^\p{Cc}\p{Cs}]+(?<! )$/u.test(value),
);

const credentialId = text("a credential's id, which has 16 hexadecimal digits", /^[0-9a-f]{16}$/);

export const longestTtlMs = 8760 * 3.6e6;

export const credentialRequest = z.strictObject({
  signingRequest: z.string().max(8192).describe('PKCS #10, in PEM. Only its public key is used.'),
  user: subjectName
    .optional()
    .describe('The user that it is for. Without a user or groups, it is for an admin.'),
  groups: z.array(subjectName).min(1).max(20).optional().describe('Its groups.'),
  ttl: text('a duration from 1s to 8760h, such as 90m or 720h', (value) => {
    const ms = tryParseDuration(value) ?? 0;
    return ms >= 1000 && ms <= longestTtlMs;
  })
    .optional()
    .describe('How long it lasts. Without it, that is 8760h, or 24h with `breakGlass`.'),
  breakGlass: z.boolean().optional().describe('Puts it in a group that bypasses all authorization.'),
  server: text('a URL such as https://prod.example.com:6443', (value) => {
    const url = URL.parse(value);
    return url?.protocol === 'https:' && !url.username && !url.password && !/[\s?#]/.test(value);
  })
    .optional()
    .describe("The URL by which you reach the cluster's front."),
  requestedBy: z.string().max(256).optional(),
});
export type CredentialRequest = z.infer<typeof credentialRequest>;

/** A client certificate that Baton has handed out. */
export const credential = z.object({
  id: credentialId,
  user: z.string(),
  groups: z.array(z.string()),
  login: login.optional(),
  requestedBy: z.string().optional(),
  issuedAt: z.string(),
  expiresAt: z.string(),
  /** The generation of the CA that signed it. */
  ca: z.number(),
  /** Its SHA-256, by which the audit log names it. */
  fingerprint: z.string(),
});
export type Credential = z.infer<typeof credential>;

export const listedCredential = credential.extend({
  /** `oldCa` works until the open rotation is finished, and `retired` no longer does. */
  state: z.enum(['valid', 'oldCa', 'retired', 'revoked']),
  revokedAt: z.string().optional(),
});
export type ListedCredential = z.infer<typeof listedCredential>;

/** A list comes in pages, since each answer must fit in one message. */
export const credentialsPerPage = 500;
export const credentialPage = z.object({
  offset: z.int().min(0).optional().describe('How many credentials to pass over.'),
});

/** All that a kubeconfig needs besides the key. */
export const issuedCredential = credential.extend({
  certificate: z.string(),
  server: z.string(),
  /** The name to expect in the server's certificate, if that lacks the name in `server`. */
  serverName: z.string().optional(),
  serverCa: z.string(),
  warnings: z.array(z.string()),
});
export type IssuedCredential = z.infer<typeof issuedCredential>;

/** Credentials by their ids, or all those of a user. */
export const credentialChoice = z.object({
  ids: z.array(credentialId).max(1000).optional().describe("The credentials' ids."),
  user: subjectName.optional().describe('In place of `ids`: the user whose credentials are all meant.'),
  unlisted: z.boolean().optional().describe('Also takes ids that the list lacks.'),
});
export type CredentialChoice = z.infer<typeof credentialChoice>;

export const revocation = z.object({
  id: credentialId.describe("The credential's id."),
  user: z.string().describe('Its user.'),
  ca: z.number().describe('The generation of the CA that signed it.'),
  expiresAt: z.string().describe('When it would have expired.'),
  revokedAt: z.string().describe('When it was revoked.'),
});
export type Revocation = z.infer<typeof revocation>;

/** What no restore may bring back. It holds no secret, so reports and the manifests of backups can carry it. */
export const withdrawn = z.object({
  clusterId: z.string().describe("The cluster's id."),
  revoked: z.array(revocation).describe('The credentials that were revoked.'),
  retiredBelow: z
    .partialRecord(keyKind, z.number())
    .describe('For each kind of key, the oldest generation that has not been retired.'),
  issuing: z
    .partialRecord(keyKind, z.number())
    .optional()
    .describe('The generation that has begun to sign or encrypt, in a rotation that is still open.'),
});
export type Withdrawn = z.infer<typeof withdrawn>;
