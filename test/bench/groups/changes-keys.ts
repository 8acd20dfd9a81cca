// What clients notice when a cluster's keys or addresses change.
import { findFreePort } from '../../../shared/system/ports.ts';
import { startChanges } from '../changes.ts';

export async function run(stage) {
  const { apply, command, rowsOf } = await startChanges(stage);
  const rotate = (of) => [command('rotate', of), command('rotate', of, '--finish', '--force')];
  const move = apply({ port: await findFreePort(), advertiseAddress: '198.51.100.7' });
  return rowsOf([
    ['The CAs', 1000, rotate('ca')],
    ['The service-account key', 1000, rotate('service-account')],
    ['The encryption key', 1000, rotate('encryption')],
    ['The port and the advertised address', 1000, [move, command('finalize')]],
  ]);
}
