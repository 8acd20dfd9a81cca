import { existsSync, readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { addressIn } from '../../bus/address.ts';
import { busVariables } from '../../bus/options.ts';
import { digestOf } from '../../system/digest.ts';
import { BatonError } from '../../system/errors.ts';
import { replaceFile } from '../../system/files.ts';
import { toolSettings } from '../../tools/index.ts';
import { readHostConfig } from '../config.ts';
import { findInstall, type Install } from '../install-record.ts';
import { type Layout, localLayout } from '../layout.ts';
import { findLogin, loginFiles } from '../login.ts';
import { inBothCases, proxyIn, proxyNames, proxyProblem } from '../proxy.ts';
import { recordedClusters } from '../record.ts';
import { exclusively } from '../supervisor/lock.ts';
import { enterInstall } from '../supervisor/owner.ts';
import { processesOf, processNames } from '../supervisor/processes.ts';
import { stopProcesses } from '../supervisor/stop.ts';
import { removeUnits } from '../supervisor/units.ts';
import { chooseAccount, takeUpAccount } from './account.ts';
import { activation, preflight } from './activate.ts';
import type { Change } from './change.ts';
import { Journal } from './journal.ts';
import { betweenRolls } from './quiet.ts';
import { readOwnRelease, storeRelease } from './release.ts';
import { unsupervised } from './unsupervised.ts';

export interface InstallOptions extends Change {
  login?: string;
  role?: Install['role'];
  runner?: Install['runner'];
}

const toolVariables = ['BATON_TOOLS_SOURCE', 'BATON_TOOLS_MIRROR', 'MAMBA_EXE', 'PATH'];

/** What the services take from this command's environment. A later install keeps what it does not set. */
function environmentFor({ role }: InstallOptions, known: Install | undefined): Install['environment'] {
  const { env } = process;
  const { cacheDir, ownDirs } = toolSettings();
  if (role && !addressIn(env))
    throw new BatonError('BadRequest', '--role is for a NATS of your own: set NATS_URL');
  const given = (names: string[]): [string, string][] =>
    names.flatMap((name) => (env[name] ? [[name, env[name]]] : []));
  const files = /_(CREDS|NKEY|CA|CERT|KEY)$/;
  const proxy = proxyIn(env);
  const problem = proxyProblem(proxy);
  if (problem) throw new BatonError('BadConfig', problem);
  // A proxy variable that is set but empty removes the one that was kept.
  const replaced: string[] = proxyNames.filter((name) => name in env || name.toLowerCase() in env);
  const kept = Object.entries(known?.environment ?? {}).filter(
    ([name]) => !(role && name.startsWith('NATS_')) && !replaced.includes(name.toUpperCase()),
  );
  return Object.fromEntries([
    ...kept,
    ...given(toolVariables),
    ...Object.entries(inBothCases(proxy)),
    ...given(['BATON_CACHE_DIR']).map(([name]) => [name, cacheDir]),
    ...given(['BATON_TOOLS_PATH']).map(([name]) => [name, ownDirs.join(':')]),
    ...given(role ? Object.values(busVariables) : []).map(([name, value]) => [
      name,
      files.test(name) ? resolve(value) : value,
    ]),
  ]);
}

/** A host that has clusters from `baton up` goes on with the account's cache, which has their programs. */
function usualCache(layout: Layout): string {
  const own = layout.path('cache');
  return existsSync(own) || recordedClusters(layout).length === 0 ? own : toolSettings().cacheDir;
}

/** The files of the login that is named, which must be one that runs services. */
function readLogin(layout: Layout, { login, role }: InstallOptions): Map<string, Buffer> {
  if (!login) return new Map();
  if (role) throw new BatonError('BadRequest', '--login has a role of its own, and does not go with --role');
  const kind = findLogin(layout, { BATON_NATS_LOGIN: login })?.role.kind;
  if (kind !== 'host' && kind !== 'scheduler')
    throw new BatonError('BadRequest', `--login: expected a host's or the scheduler's, got ${kind}'s`);
  return new Map(Object.values(loginFiles).map((file) => [file, readFileSync(join(login, file))]));
}

export async function installHost(options: InstallOptions): Promise<void> {
  const layout = localLayout();
  const [release, login] = [readOwnRelease(), readLogin(layout, options)];
  const account = await chooseAccount(layout, options.account);
  const known = findInstall(layout);
  const { installedVersion = release.version } = known ?? {};
  if (installedVersion !== release.version)
    throw new BatonError(
      'BadRequest',
      `${installedVersion} is installed: \`baton host upgrade\` changes it to ${release.version}`,
    );
  const hasSystemd = existsSync('/run/systemd/system');
  const runner =
    options.runner ?? known?.runner ?? readHostConfig(layout).runner ?? (hasSystemd ? 'systemd' : 'process');
  if (runner === 'systemd' && !hasSystemd)
    throw new BatonError('BadRequest', 'this host was not booted with systemd: use --runner process');
  const role = options.login ? undefined : (options.role ?? known?.role);
  const environment = environmentFor(options, known);
  if (!role) for (const name of Object.values(busVariables)) delete environment[name];

  await takeUpAccount(layout, account, runner === 'systemd', options);
  environment.BATON_CACHE_DIR ??= usualCache(layout);
  const install = async (): Promise<void> => {
    const journal = new Journal(
      layout,
      { steps: {}, ...findInstall(layout), account, runner, role, environment },
      options,
    );
    // Other settings or another login make it another operation, which starts from its first step.
    const settings = digestOf(
      Buffer.concat([Buffer.from(JSON.stringify([runner, role, environment])), ...login.values()]),
    );
    journal.update(settings === journal.record.settings ? {} : { settings, operation: undefined });
    enterInstall(layout);
    await journal.run(`install ${release.version}`, {
      release: () => storeRelease(journal, release),
      login() {
        for (const [file, content] of login) replaceFile(layout.path('nats-login', file), content);
      },
      preflight: () => preflight(journal, release.version),
      /** Stops what an earlier `baton up` or install left running, and this install would not replace. */
      async leftovers() {
        const wanted = processesOf(layout, process.env);
        await removeUnits(
          layout,
          processNames.filter((name) => runner !== 'systemd' || !wanted.includes(name)),
        );
        await stopProcesses(layout, processNames);
      },
      ...(await activation(journal, release.version, journal.record.previousVersion)),
    });
  };
  await exclusively(layout, () => betweenRolls(layout, options, () => unsupervised(layout, install)));
}
