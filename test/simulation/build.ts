// Bundles the product's own source with the simulated world in place of what it would touch outside.
import { readFileSync } from 'node:fs';
import { dirname, join, relative, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

const here = fileURLToPath(new URL('.', import.meta.url));
const root = join(here, '../..');

/** Each file of `swaps/`, and the modules that it stands in for. */
const swaps = {
  'fs.ts': ['node:fs'],
  'node.ts': [
    'child_process',
    'crypto',
    'fs/promises',
    'https',
    'net',
    'os',
    'stream/consumers',
    'timers/promises',
    'tls',
  ]
    .map((name) => `node:${name}`)
    .concat('@kubernetes/client-node', 'execa', 'pg', 'yaml'),
  'nats.ts': ['nats'],
  'etcd.ts': ['shared/control-plane/stores/grpc.ts'],
  'peers.ts': ['peers', 'sealing'].map((name) => `services/slot-placer/replicas/${name}.ts`),
  'stored.ts': ['shared/system/stored.ts'],
  'procfs.ts': ['shared/system/procfs.ts'],
  'system.ts': [
    'shared/system/log.ts',
    'shared/host/runner.ts',
    'shared/host/relay/client.ts',
    'shared/system/digest.ts',
    'shared/system/ports.ts',
    'shared/system/vigils.ts',
    'shared/tools/index.ts',
    'shared/control-plane/members/cue.ts',
    'services/slot-placer/backups/cipher.ts',
    'services/slot-placer/roll/capacity.ts',
    'shared/host/local-calls.ts',
    'shared/contract/yaml.ts',
    'services/front-agent/terminators.ts',
  ],
  'store-change.ts': ['bridge', 'change/index'].map((name) => `shared/control-plane/stores/${name}.ts`),
  'kubernetes.ts': [
    ...[
      'distributions/index',
      'distributions/kubernetes/apiserver',
      'stores/index',
      'pki/certificates',
      'pki/service-accounts',
    ].map((name) => `shared/control-plane/${name}.ts`),
    ...['endpoint', 'idle', 'observation', 'shared-store', 'proof/users', 'addons/keeper'].map(
      (name) => `services/tenant-watcher/${name}.ts`,
    ),
  ],
};

/** Faults put into the product, which the simulation must notice: the file, its text, and what takes that one's place. */
export const mutants = {
  'no-fence': ['shared/host/record/fence.ts', 'fence !== cluster.fence || !known', '!known'],
  'switch-first': [
    'services/slot-placer/roll/commit.ts',
    'if (dead) throw dead;',
    "$& await cluster.host.relay.send('set', { route: cluster.name, backend: '127.0.0.1:' + slot.port('server') });",
  ],
  'no-flush': ['shared/system/files.ts', 'syncPath(draft);', ''],
  'lease-first': [
    'shared/control-plane/members/leases.ts',
    'each.lease === lease && each.slot !== slot.name',
    'false',
  ],
  'no-pause': [
    'services/roll-scheduler/operations/phases/pausing.ts',
    'return optionsOf(roll.operation).pause',
    'return false',
  ],
  'no-saving': [
    'services/slot-placer/backups/rewrite.ts',
    "(await takeBackup(slot.cluster, 'restore', { signal, note() {} })).path",
    'undefined',
  ],
  'erase-all': ['services/slot-placer/lifecycle/start-stop.ts', "erase('made')", "erase('all')"],
  'any-store': ['shared/control-plane/stores/identity.ts', 'requireBelonging(found, spec, claim);', ''],
  'no-order': [
    'services/roll-scheduler/api/apply.ts',
    ' || rivals.length > 0 || wanted?.order !== undefined',
    '',
  ],
  'no-hold': ['services/slot-placer/store-change/hold.ts', "await tellBridge(serving, 'Hold', signal)", ''],
  'no-former-front': ['shared/host/record/fronts.ts', '[front, ...formerFronts, ', '[front, '],
  'no-rewriting-first': [
    'services/slot-placer/upkeep/storage-versions.ts',
    'if (!check || (',
    'if (true || (',
  ],
  'issue-at-once': [
    'services/slot-placer/keys/plan.ts',
    'issuer: present.issuer',
    'issuer: generationAfter(newest)',
  ],
  'backups-keys': ['services/slot-placer/keys/restore.ts', 'record ? slotOf(record) : []', '[]'],
  'backups-front': [
    'services/slot-placer/keys/restore.ts',
    'terminates(spec) || refused.length === 0',
    'true',
  ],
  'no-rekey': ['services/slot-placer/keys/restore.ts', "setOf(restored, 'encryption').holdsRetired", 'false'],
  'no-reencrypting': ['services/slot-placer/keys/prepare.ts', "rotation.stage === 'drop'", 'false'],
  'trusting-consumer': ['shared/bus/consumer.ts', 'info && !start', 'info'],
  'no-seat': ['shared/control-plane/stack.ts', 'await requireSeat(slot, signal);', ''],
  'no-waiting': ['services/slot-placer/upkeep/storage-versions.ts', '!behind && ', ''],
  'no-quorum-rule': [
    'services/roll-scheduler/tour/quorum.ts',
    'livingAfter >= quorumOf(votersAfter)',
    'true',
  ],
};

function swapping(mutant) {
  const standIns = new Map(
    Object.entries(swaps).flatMap(([file, modules]) =>
      modules.map((each) => [each, join(here, 'swaps', file)]),
    ),
  );
  const [mutated, from, to] = mutants[mutant] ?? [];
  return {
    name: 'swaps',
    setup({ onResolve, onLoad }) {
      onResolve({ filter: /./ }, ({ path, importer }) => {
        const standIn = standIns.get(
          path.startsWith('.') ? relative(root, resolve(dirname(importer), path)) : path,
        );
        return standIn && standIn !== importer ? { path: standIn, namespace: 'swap' } : undefined;
      });
      // A stand-in has only the exports that a run calls. Through `export *` of a CommonJS file, the rest are undefined.
      onLoad({ filter: /./, namespace: 'swap' }, ({ path }) => ({
        contents: `export * from ${JSON.stringify(path)}; export * from 'rest'; export default undefined;`,
        resolveDir: here,
      }));
      onResolve({ filter: /^rest$/ }, () => ({ path: 'rest', namespace: 'rest' }));
      onLoad({ filter: /./, namespace: 'rest' }, () => ({ contents: 'module.exports = {};' }));
      onLoad({ filter: /\.ts$/, namespace: 'file' }, ({ path }) => {
        if (relative(root, path) !== mutated) return undefined;
        const source = readFileSync(path, 'utf8');
        if (!source.includes(from)) throw new Error(`the mutant ${mutant} no longer fits ${mutated}`);
        return { contents: source.replace(from, to), loader: 'ts' };
      });
    },
  };
}

export async function buildSimulation(outfile, mutant = undefined) {
  await build({
    entryPoints: [join(here, 'worker.ts')],
    outfile,
    bundle: true,
    format: 'esm',
    platform: 'node',
    target: 'node20.19',
    inject: [join(here, 'swaps/globals.ts')],
    plugins: [swapping(mutant)],
    logLevel: 'error',
  });
}
