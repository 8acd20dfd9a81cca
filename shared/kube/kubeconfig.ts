import type { RequestOptions } from 'node:https';
import type { KubeConfig } from '@kubernetes/client-node';
import { BatonError } from '../system/errors.ts';
import type { Endpoint } from './api.ts';

async function load(path: string): Promise<KubeConfig> {
  // Only a host that names a kubeconfig pays for this package's memory.
  const config = new (await import('@kubernetes/client-node')).KubeConfig();
  config.loadFromFile(path);
  return config;
}

async function optionsOf(config: KubeConfig): Promise<RequestOptions> {
  const options: RequestOptions = {};
  await config.applyToHTTPSOptions(options);
  return options;
}

/** The current context of a user's kubeconfig. No error quotes the file, which holds credentials. */
export async function readKubeconfig(path: string, setting: string): Promise<Endpoint> {
  const refuse = (why: string): BatonError => new BatonError('BadConfig', `${setting}: ${path} ${why}`);
  const config = await load(path).catch((error) => {
    throw refuse(typeof error.code === 'string' ? `cannot be read (${error.code})` : 'is not a kubeconfig');
  });
  const { server = '', skipTLSVerify, tlsServerName } = config.getCurrentCluster() ?? {};
  if (!server.startsWith('https://') || !URL.canParse(server))
    throw refuse('has no current context with an https:// server');
  if (skipTLSVerify) throw refuse("has insecure-skip-tls-verify: give it the server's CA instead");
  const { ca, cert, key } = await optionsOf(config).catch(() => {
    throw refuse('names a file or a credential plugin that does not work');
  });
  const { hostname, port, pathname } = new URL(server);
  return {
    host: hostname.replace(/^\[|\]$/g, ''),
    port: Number(port || 443),
    prefix: pathname.replace(/\/$/, ''),
    servername: tlsServerName,
    ca: ca?.toString(),
    identity: cert && `${cert}\n${key}`,
    credentials: async () => ({ ...(await optionsOf(config)).headers }) as Record<string, string>,
  };
}

interface Access {
  cluster: string;
  server: string;
  serverName?: string;
  /** These three are in PEM. */
  serverCa: string;
  certificate: string;
  key: string;
  user: string;
}

/** A kubeconfig that needs no other file. */
export function kubeconfigOf({ cluster: name, server, serverName, user, ...pems }: Access): object {
  const base64 = (text: string): string => Buffer.from(text).toString('base64');
  const cluster = {
    server,
    ...(serverName && { 'tls-server-name': serverName }),
    'certificate-authority-data': base64(pems.serverCa),
  };
  const login = { 'client-certificate-data': base64(pems.certificate), 'client-key-data': base64(pems.key) };
  return {
    apiVersion: 'v1',
    kind: 'Config',
    clusters: [{ name, cluster }],
    users: [{ name: user, user: login }],
    contexts: [{ name, context: { cluster: name, user } }],
    'current-context': name,
  };
}
