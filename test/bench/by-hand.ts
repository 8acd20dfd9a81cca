import { spawn } from 'node:child_process';
import { serverPort } from '../../shared/host/record.ts';
import { Api, using } from '../../shared/kube/api.ts';
import { findFreePort } from '../../shared/system/ports.ts';
import { identify } from '../../shared/system/procfs.ts';
import { awaitExit, signalProcess } from '../../shared/system/signals.ts';
import { becomes } from '../../shared/time.ts';

/** The baselines: the same programs, flags, store and front, with Baton's services stopped and the swap done by hand. */
export async function takeOver(installation, cluster) {
  await installation.kill('slot-placer', 'front-agent', 'tenant-watcher');
  const record = installation.record(cluster);
  const endpoint = installation.endpoint(cluster);
  const server = record.members.find(({ role }) => role === 'server');
  const controllers = record.members.filter(({ role }) => role === 'controller');
  let port = serverPort(record);
  let running = [server, ...controllers].map(({ instance }) => instance);

  const start = ({ program, args }, ...more) =>
    identify(spawn(program, [...args, ...more], { stdio: 'ignore', detached: true }).pid);

  async function startAll(on) {
    const started = [start(server, `--secure-port=${on}`)];
    running = [...running, ...started];
    const ready = await using(new Api({ ...endpoint, port: on }), (api) =>
      becomes(
        () =>
          api.fetch('/readyz').then(
            ({ status }) => status === 200,
            () => false,
          ),
        60_000,
      ),
    );
    if (!ready) throw new Error('the server started by hand did not become ready');
    for (const controller of controllers) {
      running.push(
        start(controller, `--master=https://127.0.0.1:${on}`, `--secure-port=${await findFreePort()}`),
      );
    }
  }

  async function stop(instances) {
    for (const instance of instances) signalProcess(instance, 'SIGTERM');
    await Promise.all(instances.map((instance) => awaitExit(instance, 90_000)));
    running = running.filter((each) => !instances.includes(each));
  }

  return {
    async restartInPlace() {
      await stop(running);
      await startAll(port);
    },
    async plainFlip() {
      const old = running;
      port = await findFreePort();
      await startAll(port);
      await installation.relay.send('set', { route: cluster, backend: `127.0.0.1:${port}` });
      await stop(old);
    },
    stop: () => stop(running),
  };
}
