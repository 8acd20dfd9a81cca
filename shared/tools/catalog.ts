import { join } from 'node:path';
import { newestTested } from '../contract/support.ts';
import { compareVersions } from '../contract/version.ts';

export const toolNames = [
  'kubernetes',
  'kubernetes-node',
  'kine',
  'etcd',
  'etcdutl',
  'postgres',
  'nats-server',
  'k3s',
  'openbao',
  'vault',
  'external-secrets',
  'dumbpipe',
  'konnectivity',
] as const;
export type ToolName = (typeof toolNames)[number];

export type Source = 'releases' | 'packages';

export interface Tool {
  name: ToolName;
  version: string;
  origin: 'own' | 'system' | Source;
  /** Each program's absolute path, by its name. */
  programs: Record<string, string>;
}

/** One download of a release. URLs are the makers', without a scheme. */
export interface Asset {
  url: string;
  checksumsUrl: string;
  /** Either the file is one program, or it is a tarball with all of them in one directory, or at its top. */
  holds: { program: string } | { directory: string };
}

export interface GoPackage {
  module: string;
  /** The variable to stamp, in a program whose source does not hold its version. */
  versionVariable?: string;
  /** Files of the module that go beside the program, by their names there. */
  files?: Record<string, string>;
}

/** Programs whose go.mod names directories of their makers' own, so they build only as another module's dependencies. */
export interface GoBuild {
  /** The modules to require, at the tool's version. The first one's go.mod sets the version of Go. */
  modules: [string, ...string[]];
  /** Each program's main package. */
  mains: Record<string, string>;
  /** How long a first build takes on two cores. */
  minutes: number;
}

/** A tool with both `conda` and `build` is built if conda-forge lacks the version. */
export type Packaged =
  { conda: string; build?: GoBuild } | { build: GoBuild } | { crate: string } | GoPackage;

interface Listing {
  programs: string[];
  /** Programs that have no `--version`. */
  unversioned?: string[];
  aliases: string[];
  /** Without a default, any version will do. */
  defaultVersion?: string;
  /** An older copy is used only if its version is asked for. */
  oldest?: string;
  /** The repository on GitHub whose tags are the versions of `assets`. */
  repository?: string;
  assets?: (tag: string, arch: string) => Asset[];
  packaged?: Packaged;
}

/** The file beside the External Secrets program that holds its CRDs. */
export const externalSecretsCrds = 'external-secrets-crds.yaml';

const kubePrograms = ['kube-apiserver', 'kube-controller-manager', 'kube-scheduler'];
const nodePrograms = ['kubelet', 'kube-proxy'];

function onGitHub(repository: string, tag: string, file: string): string {
  return `github.com/${repository}/releases/download/${encodeURIComponent(tag)}/${file}`;
}

function tarball(repository: string, tag: string, directory: string): Asset {
  return {
    url: onGitHub(repository, tag, `${directory}.tar.gz`),
    checksumsUrl: onGitHub(repository, tag, 'SHA256SUMS'),
    holds: { directory },
  };
}

export const kubernetesModule = 'k8s.io/kubernetes';

/** Some of the programs of a Kubernetes release. `conda` is the package that has them. */
function partOfKubernetes(programs: string[], conda: string, minutes: number): Omit<Listing, 'aliases'> {
  const mains = Object.fromEntries(
    programs.map((program) => [program, `${kubernetesModule}/cmd/${program}`]),
  );
  return {
    programs,
    defaultVersion: newestTested,
    repository: 'kubernetes/kubernetes',
    assets: (tag: string, arch: string): Asset[] =>
      programs.map((program) => {
        const url = `dl.k8s.io/release/${tag}/bin/linux/${arch}/${program}`;
        return { url, checksumsUrl: `${url}.sha256`, holds: { program } };
      }),
    packaged: { conda, build: { modules: [kubernetesModule], mains, minutes } },
  };
}

const konnectivityModule = 'sigs.k8s.io/apiserver-network-proxy';
export const konnectivityBuild: GoBuild = {
  modules: [konnectivityModule, `${konnectivityModule}/konnectivity-client`],
  mains: { 'konnectivity-server': `${konnectivityModule}/cmd/server` },
  minutes: 4,
};

const etcdVersion = 'v3.6.18';
const etcdModule = (name: string): string => `go.etcd.io/etcd/${name}/v3`;
const etcdAssets = (tag: string, arch: string): Asset[] => [
  tarball('etcd-io/etcd', tag, `etcd-${tag}-linux-${arch}`),
];

function openBaoAssets(tag: string, arch: string): Asset[] {
  const [file, checksums] =
    compareVersions(tag, 'v2.6.0-0') < 0
      ? [`bao_${tag.slice(1)}_Linux_${arch === 'amd64' ? 'x86_64' : arch}.tar.gz`, 'checksums-linux.txt']
      : [`openbao_${tag.slice(1)}_linux_${arch}.tar.gz`, 'checksums.txt'];
  const at = (name: string): string => onGitHub('openbao/openbao', tag, name);
  return [{ url: at(file), checksumsUrl: at(checksums), holds: { directory: '' } }];
}

export const catalog: Record<ToolName, Listing> = {
  kubernetes: {
    ...partOfKubernetes(kubePrograms, 'kubernetes-server', 12),
    aliases: ['k8s', 'kube', 'kubernetes-server'],
  },
  // Only `baton demo --node` runs these.
  'kubernetes-node': { ...partOfKubernetes(nodePrograms, 'kubernetes-node', 8), aliases: [] },
  kine: {
    programs: ['kine'],
    aliases: [],
    defaultVersion: 'v0.17.6',
    repository: 'k3s-io/kine',
    assets: (tag: string, arch: string): Asset[] => [
      {
        url: onGitHub('k3s-io/kine', tag, `kine-${arch}`),
        checksumsUrl: onGitHub('k3s-io/kine', tag, `sha256sum-${arch}.txt`),
        holds: { program: 'kine' },
      },
    ],
    packaged: {
      module: 'github.com/k3s-io/kine',
      versionVariable: 'github.com/k3s-io/kine/pkg/version.Version',
    },
  },
  etcd: {
    programs: ['etcd', 'etcdctl'],
    unversioned: ['etcdctl'],
    aliases: [],
    defaultVersion: etcdVersion,
    oldest: 'v3.5.0',
    repository: 'etcd-io/etcd',
    assets: etcdAssets,
    packaged: {
      conda: 'etcd',
      build: {
        modules: [etcdModule('server'), etcdModule('etcdctl')],
        mains: { etcd: etcdModule('server'), etcdctl: etcdModule('etcdctl') },
        minutes: 2,
      },
    },
  },
  // Only a restore and a rehearsal need it. etcd 3.4.16's own tool cannot raise a revision.
  etcdutl: {
    programs: ['etcdutl'],
    aliases: [],
    defaultVersion: etcdVersion,
    repository: 'etcd-io/etcd',
    assets: etcdAssets,
    packaged: {
      build: { modules: [etcdModule('etcdutl')], mains: { etcdutl: etcdModule('etcdutl') }, minutes: 2 },
    },
  },
  postgres: {
    programs: ['postgres', 'initdb', 'pg_dump'],
    aliases: ['postgresql', 'pg'],
    packaged: { conda: 'postgresql' },
  },
  'nats-server': {
    programs: ['nats-server'],
    aliases: ['nats'],
    defaultVersion: 'v2.15.3',
    repository: 'nats-io/nats-server',
    assets: (tag: string, arch: string): Asset[] => [
      tarball('nats-io/nats-server', tag, `nats-server-${tag}-linux-${arch}`),
    ],
    packaged: { module: 'github.com/nats-io/nats-server/v2' },
  },
  k3s: {
    programs: ['k3s'],
    aliases: [],
    repository: 'k3s-io/k3s',
    assets: (tag: string, arch: string): Asset[] => [
      {
        url: onGitHub('k3s-io/k3s', tag, arch === 'amd64' ? 'k3s' : `k3s-${arch}`),
        checksumsUrl: onGitHub('k3s-io/k3s', tag, `sha256sum-${arch}.txt`),
        holds: { program: 'k3s' },
      },
    ],
  },
  openbao: {
    programs: ['bao'],
    aliases: [],
    defaultVersion: 'v2.6.2',
    repository: 'openbao/openbao',
    assets: openBaoAssets,
  },
  vault: {
    programs: ['vault'],
    aliases: [],
    defaultVersion: 'v1.21.4',
    packaged: { conda: 'vault' },
  },
  // Its makers publish only container images.
  'external-secrets': {
    programs: ['external-secrets'],
    unversioned: ['external-secrets'],
    aliases: ['eso'],
    defaultVersion: 'v0.16.2',
    packaged: {
      module: 'github.com/external-secrets/external-secrets',
      files: { [externalSecretsCrds]: 'deploy/crds/bundle.yaml' },
    },
  },
  // Its makers publish no checksums.
  dumbpipe: {
    programs: ['dumbpipe'],
    aliases: [],
    defaultVersion: 'v0.40.1',
    packaged: { crate: 'dumbpipe' },
  },
  // Its makers publish only container images.
  konnectivity: {
    programs: ['konnectivity-server'],
    unversioned: ['konnectivity-server'],
    aliases: [],
    defaultVersion: 'v0.37.3',
    packaged: { build: konnectivityBuild },
  },
};

/** The tool that a name, or the name of one of its programs, means. */
export function toolNamed(name: string): ToolName | undefined {
  const word = name.toLowerCase();
  return toolNames.find((tool) => [tool, ...catalog[tool].programs, ...catalog[tool].aliases].includes(word));
}

/** Where the tool's programs are if `dir` holds them. */
export function programsIn(name: ToolName, dir: string): Record<string, string> {
  return Object.fromEntries(catalog[name].programs.map((program) => [program, join(dir, program)]));
}
