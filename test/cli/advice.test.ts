import { expect, test } from 'vitest';
import { adviceOnReport } from '../../dashboard/page/advice.ts';

test.each([
  [{ action: 'create' }, 'baton apply -f FILE'],
  [{ action: 'delete' }, 'baton delete prod'],
  [{ action: 'restore' }, 'baton backups prod'],
  [{ errorCode: 'Superseded' }, 'baton status prod'],
  [{ errorCode: 'ProtocolMismatch' }, 'baton host upgrade'],
])('after a refusal with %j, the dashboard offers %s and no plan of a roll', (fields, wanted) => {
  const commands = adviceOnReport({ cluster: 'prod', outcome: 'refused', ...fields }).map(
    (each) => each.command,
  );
  expect(commands).toContain(wanted);
  expect(commands).not.toContain('baton plan prod');
});
