import { examineHost } from '../../shared/host/doctor/examine.ts';
import { type JsonOption, print, table } from '../terminal/output.ts';
import { json, type Verb } from '../terminal/verb.ts';

async function run(options: JsonOption): Promise<void> {
  const findings = await examineHost();
  print(options, findings, () =>
    table(
      findings.flatMap(({ check, status, found, remedy }) => [
        [status, check, found],
        ...(remedy ? [['', '', `-> ${remedy}`]] : []),
      ]),
    ),
  );
  if (findings.some(({ status }) => status === 'problem')) process.exitCode = 1;
}

export const verb: Verb = {
  summary: 'check this host and its NATS, and say what to do about each finding',
  description:
    'Checks the config, programs, ports, clusters, permissions, disk, memory, namespaces, NATS and the clock, and says what to do about each finding. It changes nothing, and exits with 1 if it finds a problem.',
  flags: [json],
  examples: [''],
  run,
};
