import { randomBytes } from 'node:crypto';
import { closeSync, openSync, rmSync, writeFileSync, writeSync } from 'node:fs';
import { askProgram } from '../ask.ts';
import { BatonError } from '../errors.ts';
import { beginLog } from '../logs.ts';
import { identify } from '../procfs.ts';
import { shellWord } from '../shell.ts';
import { askSystemd, commonSettings, unitName, unitProperties } from '../systemd.ts';
import { changedSettings, killNotice, limitSettings, missingController } from './limits.ts';
import { processRunner } from './process.ts';
import type { Limiter, Runner, Unit } from './runner.ts';

/** The script is one command, so a shell that gets only part of it runs nothing. */
function scriptFor({ program, args, env, launcher = [] }: Unit): string {
  const variables = Object.entries({ PATH: process.env.PATH ?? '', ...env }).map(
    ([name, value]) => `export ${name}=${shellWord(value)}\n`,
  );
  return `{\n${variables.join('')}exec ${[...launcher, program, ...args].map(shellWord).join(' ')} </dev/null\n}\n`;
}

const limiter: Limiter = {
  obstacle: missingController,
  async change({ pid, unit }, limits) {
    if (!unit)
      throw new BatonError(
        'NotAllowed',
        `process ${pid} was not started by systemd, and gets its limits at its next start`,
      );
    await askSystemd('systemctl', 'set-property', '--runtime', '--', unit, ...changedSettings(limits));
  },
  async awaitNotice({ unit }) {
    // The command returns when the unit's last command has, and fails if the unit is gone already.
    if (unit) await askSystemd('systemctl', 'stop', '--', unit).catch(() => {});
  },
};

/**
 * Runs each member as a transient unit. The unit is a shell that reads its script from a pipe, so
 * systemd neither shows a secret nor expands an argument, and nothing runs until it is recorded.
 *
 * slot-placer decides when a member starts again, so systemd never does. It does end whatever a
 * member leaves behind, and at a shutdown it stops the members in order.
 */
export function systemdRunner(stateDir: string): Runner {
  return {
    ...processRunner,
    limiter,
    async start(unit, logPath, remember, { name, keeper, after }) {
      // systemd keeps a dead unit's name for as long as another is ordered after it.
      const id = unitName(stateDir, ...name, randomBytes(3).toString('hex'));
      const pipePath = `${logPath}.script`;
      const notesKills = unit.limits?.memoryBytes !== undefined;
      beginLog(logPath);
      rmSync(pipePath, { force: true });
      const { failure, stderr } = await askProgram('mkfifo', ['-m', '600', pipePath]);
      if (failure) throw new BatonError('ProgramUnavailable', `mkfifo failed: ${stderr || failure}`);
      const pipe = openSync(pipePath, 'r+');
      try {
        const settings = [
          ...commonSettings(),
          `Description=Baton: ${name.join(' ')}`,
          `Before=${unitName(stateDir, keeper)}`,
          ...after.flatMap((each) => (each.unit ? `After=${each.unit}` : [])),
          `KillSignal=${unit.stopSignal ?? 'SIGTERM'}`,
          'WorkingDirectory=/',
          `StandardInput=file:${pipePath}`,
          `StandardOutput=append:${logPath}`,
          'StandardError=inherit',
          ...limitSettings(unit.limits),
          ...(notesKills ? [killNotice] : []),
          // The relay names its successor as the unit's main process.
          ...(keeper === 'front-agent' ? ['NotifyAccess=all'] : []),
        ];
        await askSystemd(
          'systemd-run',
          '--collect',
          `--unit=${id}`,
          ...settings.map((setting) => `--property=${setting}`),
          '/bin/sh',
        );
        const { MainPID, InvocationID } = await unitProperties(id, 'MainPID', 'InvocationID');
        const started = identify(Number(MainPID));
        if (!started) throw new BatonError('MemberExited', `the unit ${id} ended as it started`);
        remember({ ...started, unit: id, invocationId: InvocationID });
        writeSync(pipe, scriptFor(unit));
      } finally {
        closeSync(pipe);
        rmSync(pipePath, { force: true });
        // systemd opens the input again for the unit's last command.
        if (notesKills) writeFileSync(pipePath, '');
      }
    },
  };
}
