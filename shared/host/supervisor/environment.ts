import { resolve } from 'node:path';
import { toolSettings } from '../../tools/index.ts';
import { findInstall } from '../install-record.ts';
import type { Layout } from '../layout.ts';

/** `env` without a NATS login such as `baton env` leaves in a shell, and with the install's settings. */
export function servicesEnv(layout: Layout, env: NodeJS.ProcessEnv): NodeJS.ProcessEnv {
  const install = findInstall(layout);
  const callers = install ? /^(NATS_|BATON_NATS_LOGIN$)/ : /^NATS_/;
  const general = Object.entries(env).filter(([name]) => !callers.test(name));
  return { ...Object.fromEntries(general), ...install?.environment };
}

/** The environment for a process that we start. Its paths are absolute, since that process has another working directory. */
export function launchEnv(layout: Layout, env: NodeJS.ProcessEnv): NodeJS.ProcessEnv {
  const { cacheDir, ownDirs } = toolSettings();
  return {
    ...servicesEnv(layout, env),
    BATON_STATE_DIR: layout.root,
    BATON_NATS_LOGIN: env.BATON_NATS_LOGIN && resolve(env.BATON_NATS_LOGIN),
    BATON_CACHE_DIR: cacheDir,
    BATON_TOOLS_PATH: ownDirs.join(':'),
  };
}
