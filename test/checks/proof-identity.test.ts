// @module-tag real

// The new slot must let in everybody whom the old one does, unless the cluster file says otherwise.
import { generateKeyPairSync } from 'node:crypto';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { smallStack, startRoll, untouched } from '../support/cluster.ts';
import { startHttps, startIssuer, statusWith, userFile } from '../support/identity.ts';
import { Installation, versions } from '../support/installation.ts';

const cluster = 'prod';
const discovery = '/.well-known/openid-configuration';
let baton;
let issuer;
let webhooks;

const specWith = (apiserver) => ({
  name: cluster,
  version: versions.new,
  stack: smallStack,
  args: { apiserver },
});
const byFlags = () => [
  `--oidc-issuer-url=${issuer.url}`,
  '--oidc-client-id=kubernetes',
  `--oidc-ca-file=${issuer.caFile}`,
];

beforeAll(async () => {
  baton = await Installation.start({ bounds: { watch: '0s', gate: '40s' } });
  issuer = await startIssuer(baton);
  webhooks = await startHttps(baton, (path, review) => {
    if (path === '/authorize') return { ...review, status: { allowed: false } };
    // As some real ones do, it refuses a token with an HTTP error.
    if (review.spec.token !== 'good') return 403;
    return { ...review, status: { authenticated: true, user: { username: 'bob' } } };
  });
  await baton.apply(specWith(byFlags()));
});
afterAll(async () => {
  issuer?.close();
  webhooks?.close();
  await baton?.destroy();
});

async function abortedChange(flags, ...more) {
  const { stdout } = await untouched(baton, cluster, () =>
    baton.run('apply', '--json', '-f', baton.file(specWith(flags)), ...more),
  );
  const { report } = JSON.parse(stdout);
  expect(report).toMatchObject({ outcome: 'aborted', errorCode: 'GateFailed' });
  return report.error;
}

describe('an OIDC issuer', () => {
  /** Rolls while the issuer fails, and mends it once the roll waits. A user logs in all the while. */
  async function expectRollToWait(down) {
    expect(await statusWith(baton, cluster, issuer.token())).toBe(200);
    issuer.down = down;
    const { activeSlot } = baton.record(cluster);
    const roll = startRoll(baton, cluster);
    const statuses = new Set();
    let ended = false;
    const user = (async () => {
      while (!ended) statuses.add(await statusWith(baton, cluster, issuer.token()));
    })();
    onTestFinished(() => {
      ended = true;
    });
    await roll.reached(`waiting for the new slot to accept the tokens of ${issuer.url}`);
    expect(baton.record(cluster).activeSlot).toBe(activeSlot);
    issuer.down = [];
    expect(await roll.report).toMatchObject({ outcome: 'succeeded' });
    ended = true;
    await user;
    expect([...statuses]).toEqual([200]);
  }

  it('named by flags holds the switch up while it answers 503', () => expectRollToWait([discovery, '/keys']));

  it('named in --authentication-config does so too, even if only its keys are missing', async () => {
    const file = userFile(baton, 'authentication.yaml', {
      apiVersion: 'apiserver.config.k8s.io/v1beta1',
      kind: 'AuthenticationConfiguration',
      jwt: [
        {
          issuer: { url: issuer.url, audiences: ['kubernetes'], certificateAuthority: issuer.ca },
          claimMappings: { username: { claim: 'sub', prefix: 'oidc:' } },
        },
      ],
    });
    await baton.apply(specWith([`--authentication-config=${file}`]));
    await expectRollToWait(['/keys']);
  });

  it('that stays down aborts the roll, which names it and the bound', async () => {
    issuer.down = [discovery, '/keys'];
    const error = await abortedChange(byFlags());
    expect(error).toContain(`does not accept the tokens of ${issuer.url}`);
    expect(error).toContain('bounds.gate');
    expect(await statusWith(baton, cluster, issuer.token())).toBe(200);
  });

  it('can be removed while it is down', async () => {
    issuer.down = [discovery, '/keys'];
    expect((await baton.apply(specWith([]))).report).not.toHaveProperty('warnings');
  });
});

describe('service-account tokens', () => {
  const usual = '--service-account-issuer=https://kubernetes.default.svc.cluster.local';
  const other = '--service-account-issuer=https://issuer.example.test';
  let token;

  beforeAll(async () => {
    const accounts = '/api/v1/namespaces/default/serviceaccounts';
    await baton.kube(cluster, accounts, { method: 'POST', body: { metadata: { name: 'app' } } });
    ({ token } = (
      await baton.kube(cluster, `${accounts}/app/token`, { method: 'POST', body: { spec: {} } })
    ).status);
  });

  function otherKey() {
    const { publicKey } = generateKeyPairSync('rsa', { modulusLength: 2048 });
    return userFile(baton, 'other.pub', publicKey.export({ type: 'spki', format: 'pem' }));
  }

  it.each([
    ['issuer', () => other],
    ['audience', () => '--api-audiences=elsewhere'],
    ['key', () => `--service-account-key-file=${otherKey()}`],
  ])('another %s alone aborts the roll', async (_, flag) => {
    const error = await abortedChange([flag()]);
    expect(error).toContain('does not accept the service-account tokens that the old one issues');
    expect(await statusWith(baton, cluster, token)).toBe(200);
  });

  it('a new issuer beside the old one goes through, but not with a canary, whose tokens the old slot would refuse', async () => {
    expect(await abortedChange([other, usual], '--canary', '10%')).toContain('Roll without a canary');
    await baton.apply(specWith([other, usual]));
    expect(await statusWith(baton, cluster, token)).toBe(200);
  });
});

describe('webhooks for tokens and for authorization', () => {
  function kubeconfig(name, server) {
    return userFile(baton, name, {
      apiVersion: 'v1',
      kind: 'Config',
      clusters: [{ name: 'hook', cluster: { server, 'certificate-authority': webhooks.caFile } }],
      contexts: [{ name: 'hook', context: { cluster: 'hook' } }],
      'current-context': 'hook',
    });
  }
  const flagsFor = ({ tokens = webhooks.url, rights = webhooks.url }) => [
    '--service-account-issuer=https://issuer.example.test',
    `--authentication-token-webhook-config-file=${kubeconfig('tokens.yaml', `${tokens}/authenticate`)}`,
    `--authorization-webhook-config-file=${kubeconfig('rights.yaml', `${rights}/authorize`)}`,
    '--authorization-mode=RBAC,Webhook',
  ];
  const nowhere = 'https://127.0.0.1:1';

  it('that answer both slots alike stop no roll', async () => {
    await baton.apply(specWith(flagsFor({})));
    const report = await baton.roll(cluster);
    expect(report.outcome).toBe('succeeded');
    expect(report).not.toHaveProperty('warnings');
    expect(await statusWith(baton, cluster, 'good')).toBe(200);
  });

  it.each([
    ['tokens', 'get an answer from the token webhook'],
    ['rights', 'get an answer from its authorizers'],
  ])('abort the roll if only the old slot reaches the one for %s', async (which, words) => {
    flagsFor({ [which]: nowhere });
    expect(await untouched(baton, cluster, () => baton.roll(cluster))).toMatchObject({
      outcome: 'aborted',
      error: expect.stringContaining(words),
    });
  });
});
