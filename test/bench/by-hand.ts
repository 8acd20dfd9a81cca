// The baselines: the same programs, flags, store and front, with the work done by hand.
import { spawn } from 'node:child_process';
import { serverPort } from '../../shared/host/record.ts';
import { Api, using } from '../../shared/kube/api.ts';
import { findFreePort } from '../../shared/system/ports.ts';
import { identify } from '../../shared/system/procfs.ts';
import { awaitExit, signalProcess } from '../../shared/system/signals.ts';
import { becomes } from '../../shared/system/time.ts';
import { timed } from './ratio.ts';

/** A cluster's server and controllers. `running` holds those that have not been stopped. */
function programsOf(installation, cluster, running) {
  const { members } = installation.record(cluster);
  const endpoint = installation.endpoint(cluster);

  async function start({ name, program, args }, port, path, ...more) {
    running.add(
      identify(
        spawn(program, [...args, `--secure-port=${port}`, ...more], { stdio: 'ignore', detached: true }).pid,
      ),
    );
    const answers = (api) =>
      api.fetch(path).then(
        ({ status }) => status === 200,
        () => false,
      );
    if (!(await using(new Api({ ...endpoint, port }), (api) => becomes(() => answers(api), 60_000))))
      throw new Error(`${name}, started by hand, did not become ready`);
  }

  return {
    async start(port) {
      await start(
        members.find(({ role }) => role === 'server'),
        port,
        '/readyz',
      );
      await Promise.all(
        members
          .filter(({ role }) => role === 'controller')
          .map(async (each) =>
            start(each, await findFreePort(), '/healthz', `--master=https://127.0.0.1:${port}`),
          ),
      );
    },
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
  await installation.kill('slot-placer', 'front-agent', 'tenant-watcher');
  const record = installation.record(cluster);
  const running = new Set(
    record.members
      .filter(({ role }) => role === 'server' || role === 'controller')
      .map(({ instance }) => instance),
  );
  const programs = programsOf(installation, cluster, running);
  let port = serverPort(record);
  return {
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
    stop: () => programs.stop(),
  };
}
