// Kubernetes's own configs, as they can stand in a cluster file. The schemas are strict, since a program may pass over a
// field that is misspelt, and since Baton must know every field that names a file or holds a secret.
import * as z from 'zod';
import { absolutePath, text } from './fields.ts';

/** Operations, parcels and backups each hold several copies of a spec, and must fit in one NATS message. */
export const mostInlineBytes = 32 * 1024;

const words = z.string().optional();
const names = z.array(z.string()).optional();
const flag = z.boolean().optional();
const whole = z.int().optional();

/** A field of Kubernetes's that a cluster file may not have. */
const refused = (why: string): z.ZodOptional<z.ZodNever> => z.never({ error: why }).optional();

const url = (scheme: string, pattern: RegExp): z.ZodString =>
  text(`an ${scheme} URL without a user or a password`, (value) => {
    const { protocol = '', username, password } = URL.canParse(value) ? new URL(value) : ({} as Partial<URL>);
    return pattern.test(protocol) && !username && !password;
  });
const httpsUrl = url('https', /^https:$/);

const stages = z
  .array(z.enum(['RequestReceived', 'ResponseStarted', 'ResponseComplete', 'Panic']))
  .optional();

const auditRule = z
  .strictObject({
    level: z.enum(['None', 'Metadata', 'Request', 'RequestResponse']),
    users: names,
    userGroups: names,
    verbs: names,
    resources: z.array(z.strictObject({ group: words, resources: names, resourceNames: names })).optional(),
    namespaces: names,
    nonResourceURLs: z.array(text('a path, with * only at its end', /^(\*|\/[^*]*\*?)$/)).optional(),
    omitStages: stages,
    omitManagedFields: flag,
  })
  .refine((rule) => !(rule.nonResourceURLs?.length && (rule.resources?.length || rule.namespaces?.length)), {
    path: ['nonResourceURLs'],
    error: 'the rule also has resources or namespaces: make it two rules',
  });

export const auditPolicy = z
  .strictObject({
    apiVersion: z.literal('audit.k8s.io/v1').optional(),
    kind: z.literal('Policy').optional(),
    metadata: z.looseObject({}).optional(),
    rules: z.array(auditRule).min(1, { error: 'a policy needs at least one rule' }),
    omitStages: stages,
    omitManagedFields: flag,
  })
  .meta({ title: "Kubernetes's audit Policy" });

const claim = z.strictObject({ claim: words, expression: words });
const prefixedClaim = claim
  .extend({ prefix: words })
  .refine((each) => !(each.claim && each.expression), { error: 'use claim or expression, and not both' })
  .refine((each) => !each.claim || each.prefix !== undefined, {
    error: 'a claim needs a prefix, such as "oidc:", or "" for none',
  });

const certificates = text(
  'certificates in PEM, and no private key',
  (value) => value.includes('-----BEGIN CERTIFICATE-----') && !value.includes('PRIVATE KEY'),
);

const authenticator = z.strictObject({
  issuer: z.strictObject({
    url: httpsUrl,
    discoveryURL: httpsUrl.optional(),
    certificateAuthority: certificates.optional(),
    audiences: z.array(z.string()).min(1, { error: 'name at least one audience' }),
    audienceMatchPolicy: z.literal('MatchAny').optional(),
    egressSelectorType: z.enum(['controlplane', 'cluster']).optional(),
  }),
  claimValidationRules: z.array(claim.extend({ requiredValue: words, message: words })).optional(),
  claimMappings: z.strictObject({
    username: prefixedClaim.refine((each) => each.claim || each.expression, {
      error: 'it needs claim or expression',
    }),
    groups: prefixedClaim.optional(),
    uid: claim.optional(),
    extra: z.array(z.strictObject({ key: z.string(), valueExpression: z.string() })).optional(),
  }),
  userValidationRules: z.array(z.strictObject({ expression: z.string(), message: words })).optional(),
});

export const authenticationConfig = z
  .strictObject({
    apiVersion: z.enum(['apiserver.config.k8s.io/v1', 'apiserver.config.k8s.io/v1beta1']).optional(),
    kind: z.literal('AuthenticationConfiguration').optional(),
    jwt: z.array(authenticator).max(64).optional(),
    anonymous: z
      .strictObject({
        enabled: z.boolean(),
        conditions: z.array(z.strictObject({ path: z.string() })).optional(),
      })
      .optional(),
  })
  .meta({ title: "Kubernetes's AuthenticationConfiguration" });

const plugins = z.array(z.strictObject({ name: z.string(), weight: whole })).optional();

const profile = z.strictObject({
  schedulerName: words,
  percentageOfNodesToScore: whole,
  plugins: z.record(z.string(), z.strictObject({ enabled: plugins, disabled: plugins })).optional(),
  // No plugin of kube-scheduler takes a file or a secret. The scheduler checks `args` when it is tried out in the new slot.
  pluginConfig: z.array(z.strictObject({ name: z.string(), args: z.looseObject({}).optional() })).optional(),
});

const extenderFiles = ['caFile', 'certFile', 'keyFile'] as const;

const extender = z.strictObject({
  urlPrefix: url('http or https', /^https?:$/),
  filterVerb: words,
  preemptVerb: words,
  prioritizeVerb: words,
  bindVerb: words,
  weight: whole,
  enableHTTPS: flag,
  tlsConfig: z
    .strictObject({
      insecure: flag,
      serverName: words,
      caFile: absolutePath.optional(),
      certFile: absolutePath.optional(),
      keyFile: absolutePath.optional(),
      caData: words,
      certData: words,
      keyData: refused('a key stays on the host: put it in a file there, and name that in keyFile'),
    })
    .optional(),
  httpTimeout: words,
  nodeCacheCapable: flag,
  managedResources: z.array(z.strictObject({ name: z.string(), ignoredByScheduler: flag })).optional(),
  ignorable: flag,
});

const fixed = (value: string | true): z.ZodOptional<z.ZodLiteral<string | true>> =>
  z
    .literal(value, {
      error: `must be ${value} or left out, since a roll hands over the lease kube-system/kube-scheduler`,
    })
    .optional();

export const schedulerConfig = z
  .strictObject({
    apiVersion: z.literal('kubescheduler.config.k8s.io/v1').optional(),
    kind: z.literal('KubeSchedulerConfiguration').optional(),
    parallelism: whole,
    leaderElection: z
      .strictObject({
        leaderElect: fixed(true),
        resourceLock: fixed('leases'),
        resourceName: fixed('kube-scheduler'),
        resourceNamespace: fixed('kube-system'),
        leaseDuration: words,
        renewDeadline: words,
        retryPeriod: words,
      })
      .optional(),
    clientConnection: z
      .strictObject({
        kubeconfig: refused("leave it out, since Baton connects each scheduler to its own slot's server"),
        acceptContentTypes: words,
        contentType: words,
        qps: z.number().optional(),
        burst: whole,
      })
      .optional(),
    enableProfiling: flag,
    enableContentionProfiling: flag,
    percentageOfNodesToScore: whole,
    podInitialBackoffSeconds: whole,
    podMaxBackoffSeconds: whole,
    profiles: z.array(profile).optional(),
    extenders: z.array(extender).optional(),
    delayCacheUntilActive: flag,
  })
  .meta({ title: "Kubernetes's KubeSchedulerConfiguration" });

/** The host's files that a scheduler's config names, each with its field in the cluster file. */
export function filesOfScheduler(
  config: z.infer<typeof schedulerConfig> = {},
): [field: string, path: string][] {
  return (config.extenders ?? []).flatMap(({ tlsConfig }, at) =>
    extenderFiles.flatMap((name): [string, string][] =>
      tlsConfig?.[name] ? [[`scheduler.config.extenders.${at}.tlsConfig.${name}`, tlsConfig[name]]] : [],
    ),
  );
}
