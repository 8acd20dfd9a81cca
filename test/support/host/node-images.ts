import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { coreDnsVersion, imageOf } from '../../../shared/contract/network.ts';
import { onPath } from '../../../shared/tools/paths.ts';
import { konnectivityVersion } from '../upstream.ts';
import { condaProgram } from './conda.ts';
import { nodeProgram } from './node-programs.ts';

// These describe, for `buildImage`, stand-ins for the makers' images, which cannot be pulled. Each has the real program
// at the makers' path, and runs it as the makers' user.

const nonRoot = '65532:65532';

/** An old release that needs no build. */
export const packagedCoreDns = condaProgram('coredns', 'coredns');

export async function kubeProxyImage(version) {
  const programs = {
    '/usr/local/bin/kube-proxy': await nodeProgram(version, 'kube-proxy'),
    '/usr/sbin/xtables-nft-multi': onPath('xtables-nft-multi', process.env),
  };
  async function finish(root) {
    for (const family of ['iptables', 'ip6tables'])
      for (const suffix of ['', '-save', '-restore'])
        symlinkSync('xtables-nft-multi', join(root, 'usr/sbin', family + suffix));
    // iptables loads its extensions as it needs them, so ldd does not list them or their libraries.
    await execa('sh', ['-c', 'cp -RL --parents usr/lib/*/xtables lib/*/libm.so.6 "$0"', root], { cwd: '/' });
  }
  return { names: [imageOf({}, 'kubeProxy', version)], programs, finish };
}

export const coreDnsImage = ({ program }) => ({
  names: [imageOf({}, 'dns', coreDnsVersion)],
  programs: { '/coredns': program },
  finish: (root) => execa('setcap', ['cap_net_bind_service=+ep', join(root, 'coredns')]),
  config: { Entrypoint: ['/coredns'], User: nonRoot },
});

export const proxyAgentImage = ({ program }) => ({
  names: [imageOf({}, 'tunnel', konnectivityVersion)],
  programs: { '/proxy-agent': program },
  config: { Entrypoint: ['/proxy-agent'], User: nonRoot },
});
