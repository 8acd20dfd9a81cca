import { join } from 'node:path';
import { eventually } from '../cluster.ts';
import { buildImage, image, missingForImage } from './image.ts';
import { notOnPath } from './requirements.ts';

export const missingForContainerd = () => [
  ...notOnPath('containerd', 'ctr', 'runc', 'tar'),
  ...missingForImage(),
];

const configuration = `
version = 2
# It would create /opt/containerd on the machine.
disabled_plugins = ["io.containerd.internal.v1.opt"]

[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "${image}"
restrict_oom_score_adj = true
# A profile would be loaded into the machine's kernel.
disable_apparmor = true
registry.config_path = "/etc/containerd/certs.d"
`;

/** Loads an archive that `buildImage` made. */
export const importImage = (host, archive) =>
  host.run('ctr', ['--namespace=k8s.io', 'images', 'import', '-'], { inputFile: archive });

/** Writes the file by which a network plugin tells containerd how to connect pods. */
export const writeCniConfig = (host, plugins) =>
  host.write(
    '/etc/cni/net.d/10-test.conflist',
    JSON.stringify({ cniVersion: '1.0.0', name: 'test', plugins }),
  );

/** Starts containerd on its usual socket in a test host, with `image` loaded and no network for pods. */
export async function startBareContainerd(host) {
  await host.write('/etc/containerd/config.toml', configuration);
  // The machine's own files would show through.
  await host.run('rm', ['-rf', '/etc/cni']);
  host.daemon('containerd', 'containerd');
  const archive = await buildImage(join(host.dir, 'image'));
  await eventually(() => host.run('test', ['-S', '/run/containerd/containerd.sock']));
  await importImage(host, archive);
}

/** Starts containerd for a node whose pods all use `hostNetwork`. */
export async function startContainerd(host) {
  await startBareContainerd(host);
  // A node is not Ready without a network's file, though no plugin is ever run.
  await writeCniConfig(host, [{ type: 'loopback' }]);
}
