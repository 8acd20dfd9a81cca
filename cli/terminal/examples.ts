import type { Command } from 'commander';

/** By command: what follows it in each example. */
const examples: Record<string, string[]> = {
  demo: ['', '--from v1.36.8 --to v1.37.3 --front passthrough'],
  'tools install': ['', 'kubernetes@v1.37.3 etcd'],
  'tools list': [''],
  up: ['--detach'],
  down: [''],
  service: ['roll-scheduler', 'slot-placer --probe'],
  'host install': ['', '--login ./logins/host-north'],
  'host upgrade': ['--wait 10m'],
  'host rollback': [''],
  'host gc': [''],
  'host uninstall': [''],
  'host status': ['--json'],
  'host check': [''],
  env: ['--json'],
  'vault-env': ['prod'],
  doctor: [''],
  'nats-config': ['--url tls://nats.example:4222 --host north south --out ./logins'],
  hosts: ['', 'cordon north', 'forget north'],
  apply: ['-f prod.yaml --diff', '-f prod.yaml', '-f staging.yaml -f prod.yaml'],
  adopt: ['prod --dry-run', 'prod --stop-command ./stop-control-plane.sh'],
  eject: ['prod --out ./prod-by-hand'],
  get: ['prod'],
  delete: ['staging', 'staging --purge', 'prod --purge --host north'],
  kubeconfig: ['prod', 'prod --preview'],
  'node-config': ['prod worker-1 --out ./worker-1'],
  plan: ['prod --to v1.37.3'],
  rehearse: ['prod --to v1.37.3'],
  roll: ['prod', 'prod --to v1.37.3 --reversible --soak 10m', 'prod --to v1.37.3 --pause'],
  promote: ['prod'],
  abort: ['prod'],
  rollback: ['prod', 'prod --local'],
  finalize: ['prod'],
  backup: ['prod'],
  backups: ['prod'],
  restore: ['prod', 'prod --from /mnt/backups/prod --key-file /root/age.key'],
  recover: ['prod --from /mnt/backups/prod --host south'],
  'fleet roll': ['-l env=prod --to v1.36.8 --dry-run', '-l env=prod --to v1.37.3 --allow-minor --id spring'],
  'fleet status': ['', 'spring'],
  'fleet pause': ['spring'],
  'fleet resume': ['spring'],
  'fleet cancel': ['spring'],
  status: ['', 'prod --json'],
  reports: ['prod'],
  watch: ['', 'prod --json'],
  logs: ['prod --member kube-apiserver -n 200'],
  dashboard: ['', '--port 8470'],
  completion: ['bash'],
};

/** Ends the help of each command below `parent` with its examples. */
export function addExamples(parent: Command, path: string[] = []): void {
  for (const command of parent.commands) {
    const words = [...path, command.name()];
    const lines = examples[words.join(' ')]?.map((rest) => `  baton ${words.join(' ')} ${rest}`.trimEnd());
    if (lines) command.addHelpText('after', `\nExamples:\n${lines.join('\n')}`);
    addExamples(command, words);
  }
}
