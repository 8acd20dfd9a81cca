import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Api } from '../../../shared/kube/api.ts';
import { loopback } from '../../../shared/system/ports.ts';
import { runToEnd } from '../command.ts';
import type { Member, Site } from '../members/member.ts';
import { findTool } from '../programs.ts';
import type { Store } from './store.ts';
import { storeAuthority, storeClientTls, storeServerTls } from './tls.ts';

const urlOf = (site: Site, purpose: string): string => `https://${loopback}:${site.port(purpose)}`;

const member: Member = {
  name: 'etcd',
  role: 'store',
  shared: true,
  listens: true,
  ports: ['etcd', 'etcdPeer'],
  async prepare(site) {
    const { ca, identity } = await storeServerTls(site);
    const [clients, peers] = [urlOf(site, 'etcd'), urlOf(site, 'etcdPeer')];
    const tls = ['', 'peer-'].flatMap((side) => [
      `--${side}cert-file=${identity}`,
      `--${side}key-file=${identity}`,
      `--${side}trusted-ca-file=${ca}`,
      `--${side}client-cert-auth=true`,
    ]);
    return {
      program: site.program('etcd').path,
      args: [
        '--name=baton',
        `--data-dir=${site.host.layout.cluster(site.record.name, 'etcd')}`,
        `--listen-client-urls=${clients}`,
        `--advertise-client-urls=${clients}`,
        `--listen-peer-urls=${peers}`,
        `--initial-advertise-peer-urls=${peers}`,
        `--initial-cluster=baton=${peers}`,
        '--enable-grpc-gateway=false',
        '--logger=zap',
        ...tls,
      ],
      // Before 3.5, etcd starts on arm64 only when told to.
      env: process.arch === 'arm64' ? { ETCD_UNSUPPORTED_ARCH: 'arm64' } : undefined,
    };
  },
  gate: {
    async probe({ site, signal, client }) {
      const read = (file: string): string => readFileSync(site.pki(file), 'utf8');
      const api = client(
        'etcd',
        () =>
          new Api({
            host: loopback,
            port: site.port('etcd'),
            ca: read(`${storeAuthority}.crt`),
            identity: read('store.pem'),
          }),
      );
      const { status, body } = await api.fetch('/health', { signal });
      return status === 200 ? undefined : `/health answered ${status}: ${body.slice(0, 200)}`;
    },
  },
};

/** One etcd, which both slots share. */
export const etcd: Store = {
  portPurpose: 'etcd',
  members: () => [member],
  check: () => {},
  async findPrograms(host, _, context) {
    return { shared: await findTool(host, 'etcd', undefined, context), slot: {} };
  },
  async dump(site, dir, { signal }) {
    const { ca, identity } = await storeClientTls(site);
    const file = 'etcd.snapshot';
    const args = [
      `--endpoints=${urlOf(site, 'etcd')}`,
      `--cacert=${ca}`,
      `--cert=${identity}`,
      `--key=${identity}`,
    ];
    await runToEnd(
      {
        program: site.program('etcdctl').path,
        args: [...args, 'snapshot', 'save', join(dir, file)],
        env: { ETCDCTL_API: '3' },
      },
      'BackupFailed',
      signal,
    );
    return [file];
  },
};
