import { execa } from 'execa';
import { serviceNames } from '../../contract/subjects.ts';
import { BatonError, messageOf } from '../../system/errors.ts';
import { entryPoint } from '../../system/own-package.ts';
import { argumentsOf, isAlive } from '../../system/procfs.ts';
import { awaitExit } from '../../system/signals.ts';
import { sleep, timestamp } from '../../system/time.ts';
import { probeFront } from '../access.ts';
import type { Layout } from '../layout.ts';
import { findProcess } from '../processes.ts';
import { liveRecords } from '../record.ts';
import { RelayClient } from '../relay/client.ts';
import { awaitAnswers, startProcesses } from '../supervisor/start.ts';
import { stopProcesses } from '../supervisor/stop.ts';
import type { Journal, Steps } from './journal.ts';
import { pointLinks } from './release.ts';

const successionBoundMs = 20_000;
/** Long enough for each service to have gone through its clusters. */
const steadyMs = 1500;

/** Runs a part of the self-check, and records how it went. */
async function checking(journal: Journal, version: string, check: () => Promise<unknown>): Promise<void> {
  try {
    await check();
  } catch (cause) {
    journal.signal.throwIfAborted();
    const message = messageOf(cause);
    journal.update({ selfCheck: { version, passed: false, at: timestamp(), message } });
    throw new BatonError('SelfCheckFailed', `${version} failed its self-check: ${message}`, { cause });
  }
}

/** Has a release read the host's state with its own code, before anything is changed. */
export function preflight(journal: Journal, version: string): Promise<void> {
  const [node, baton] = entryPoint('baton', journal.path('releases', version));
  return checking(journal, version, async () => {
    const { failed, stderr, code } = await execa(node, [baton, 'host', 'check'], {
      reject: false,
      timeout: 60_000,
    });
    if (failed)
      throw new Error(
        stderr?.trim().replace(/^baton: /, '') || `${node} could not run it (${code ?? 'no answer'})`,
      );
  });
}

async function answeringClusters(layout: Layout, signal: AbortSignal): Promise<string[]> {
  const probes = liveRecords(layout).map((record) =>
    probeFront(layout, record, signal).then(
      () => [record.name],
      () => [],
    ),
  );
  return (await Promise.all(probes)).flat();
}

async function replaceRelay(journal: Journal, version: string): Promise<void> {
  const relay = findProcess(journal.layout, 'relay');
  const command = entryPoint('relay', journal.path('releases', version));
  if (!relay || argumentsOf(relay.pid)[0] === command[1]) return;
  await new RelayClient(journal.layout.relaySocket).send('succeed', { command, boundMs: successionBoundMs });
}

/** Going back must not depend on the relay that is left: one that serves nothing is ended, and front-agent starts another. */
export async function restoreRelay(journal: Journal, version: string): Promise<void> {
  const relay = findProcess(journal.layout, 'relay');
  await replaceRelay(journal, version).catch(async (error) => {
    // front-agent also ends a relay that hangs, and may have been quicker. It starts the next from its own release.
    if (!relay || !isAlive(relay)) return;
    if ((await answeringClusters(journal.layout, journal.signal)).length > 0) throw error;
    journal.onProgress(
      `the relay serves nothing and did not hand over, so it is started anew: ${messageOf(error)}`,
    );
    await awaitExit(relay, 0);
  });
}

/** The steps that make a release the one that runs. None of them touches a member. */
export async function activation(
  journal: Journal,
  version: string,
  previous: string | undefined,
  changeRelay = replaceRelay,
): Promise<Steps> {
  const { layout, signal } = journal;
  const serving = await answeringClusters(layout, signal);
  const healthy = async (): Promise<void> => {
    await awaitAnswers(layout, signal, process.env);
    const answering = await answeringClusters(layout, signal);
    const lost = serving.find((name) => !answering.includes(name));
    if (lost) throw new Error(`${lost} no longer answers through its front`);
  };
  return {
    links: () => pointLinks(journal, version, previous),
    async services() {
      await stopProcesses(layout, serviceNames);
      await startProcesses(layout, journal, process.env);
    },
    // The services prove the release before the relay, which carries the requests, is trusted to it.
    selfCheck: () =>
      checking(journal, version, async () => {
        // The host may have been restarted since the step before.
        await startProcesses(layout, journal, process.env);
        await healthy();
        await changeRelay(journal, version);
        await sleep(steadyMs, signal);
        await healthy();
        const selfCheck = { version, passed: true, at: timestamp() };
        journal.update({ selfCheck, installedVersion: version, previousVersion: previous });
      }),
  };
}

/** Goes back to the installed release. It needs no NATS, whose absence may be why the check failed. */
export async function undo(journal: Journal, version: string): Promise<void> {
  // The services stop first, because the links are what keeps them from writing a format that `version` cannot read.
  await stopProcesses(journal.layout, serviceNames);
  pointLinks(journal, version, journal.record.previousVersion);
  await startProcesses(journal.layout, journal, process.env);
  await restoreRelay(journal, version);
}
