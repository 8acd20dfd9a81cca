// The baselines: the same programs, flags and store, with the work done by hand.
import { spawn } from 'node:child_process';
import { serverPort } from '../../shared/host/record.ts';
import { stopUnits } from '../../shared/host/supervisor/units.ts';
import { Api, using } from '../../shared/kube/api.ts';
import { findFreePort } from '../../shared/system/ports.ts';
import { identify } from '../../shared/system/procfs.ts';
import { awaitExit, signalProcess } from '../../shared/system/signals.ts';
import { becomes } from '../../shared/system/time.ts';
import { timed } from './ratio.ts';
import { interrupted } from './stage.ts';

/** A cluster's server and controllers. `running` holds those that have not been stopped. */
function programsOf(installation, cluster, running) {
  const { members } = installation.record(cluster);
  const endpoint = installation.endpoint(cluster);
  // Like a member, each gets a share of the CPU of its own: by its session, or by its unit.
  const launcher =
    installation.runner === 'systemd' ? ['systemd-run', '--quiet', '--scope', '--collect'] : [];

  async function start({ name, program, args }, port, path, flags) {
    const [first, ...rest] = [...launcher, program, ...args, `--secure-port=${port}`, ...flags];
    const instance = identify(spawn(first, rest, { stdio: 'ignore', detached: true }).pid);
    running.add(instance);
    const answers = (api) =>
      api.fetch(path).then(
        ({ status }) => status === 200,
        () => false,
      );
    if (
      !(await using(new Api({ ...endpoint, port }), (api) =>
        becomes(() => answers(api), 120_000, interrupted),
      ))
    )
      throw new Error(`${name}, started by hand, did not become ready`);
    return instance;
  }

  const server = members.find(({ role }) => role === 'server');
  const startServer = (port, flags = [], program = server.program) =>
    start({ ...server, program }, port, '/readyz', flags);
  const startControllers = (port) =>
    Promise.all(
      members
        .filter(({ role }) => role === 'controller')
        .map(async (each) =>
          start(each, await findFreePort(), '/healthz', [`--master=https://127.0.0.1:${port}`]),
        ),
    );

  return {
    startServer,
    startControllers,
    start: (port) => startServer(port).then(() => startControllers(port)),
    async stop(instances = [...running], graceMs = 90_000) {
      for (const instance of instances) signalProcess(instance, 'SIGTERM');
      await Promise.all(instances.map((instance) => awaitExit(instance, graceMs)));
      for (const instance of instances) running.delete(instance);
    },
  };
}

/** How long a second set takes until all of it is ready, beside the one that serves. */
export async function timeStart(installation, cluster) {
  const programs = programsOf(installation, cluster, new Set());
  const port = await findFreePort();
  return timed(() => programs.start(port)).finally(() => programs.stop(undefined, 0));
}

/** Stops Baton's services, and gives the swaps that an operator would make without them. */
export async function takeOver(installation, cluster) {
  const services = ['slot-placer', 'front-agent', 'tenant-watcher'];
  if (installation.runner === 'systemd') await stopUnits(installation.layout, services);
  else await installation.kill(...services);
  const record = installation.record(cluster);
  const running = new Set(
    record.members
      .filter(({ role }) => role === 'server' || role === 'controller')
      .map(({ instance }) => instance),
  );
  const programs = programsOf(installation, cluster, running);
  let port = serverPort(record);
  return {
    programs,
    async restartInPlace() {
      await programs.stop();
      await programs.start(port);
    },
    async plainFlip() {
      const old = [...running];
      port = await findFreePort();
      await programs.start(port);
      await installation.relay.send('set', { route: cluster, backend: `127.0.0.1:${port}` });
      await programs.stop(old);
    },
    async freeLeases() {
      const leases = '/apis/coordination.k8s.io/v1/namespaces/kube-system/leases';
      for (const { name, role } of record.members)
        if (role === 'controller')
          await installation.kube(cluster, `${leases}/${name}`, { method: 'DELETE' });
    },
    stop: () => programs.stop(undefined, 0),
  };
}
