import { expect } from 'vitest';
import { account, pod } from '../objects.ts';
import { soon } from '../rig.ts';
import { workloadsImageName } from './image.ts';

const rules = [
  { apiGroups: [''], resources: ['configmaps'], verbs: ['create', 'patch', 'watch'] },
  { apiGroups: [''], resources: ['nodes/proxy'], verbs: ['get'] },
  { apiGroups: ['metrics.k8s.io'], resources: ['nodes'], verbs: ['list'] },
];

/** Runs the clients of client-main.ts on a node. `kinds` must have `keptAlive`, whose writes the watch follows. */
export async function startClient({ kubectl }, node, kinds) {
  const container = { image: workloadsImageName, command: ['node', '/client-main.mjs', ...kinds] };
  await kubectl.apply(...account('client', rules));
  await kubectl.apply(
    pod('client', node, container, { serviceAccountName: 'client', restartPolicy: 'Never' }),
  );
  const tally = async () =>
    JSON.parse(await kubectl('exec', 'client', '--', 'wget', '-qO-', 'http://127.0.0.1:8080'));
  await soon(tally);

  return {
    /** Checks that every kind of request still succeeds and that none has ever failed, and returns the counts. */
    async expectUnharmed() {
      const before = (await tally()).succeeded;
      const { succeeded, errors } = await soon(async () => {
        const now = await tally();
        if (now.errors.length === 0)
          for (const kind of [...kinds, 'watch'])
            expect(now.succeeded[kind], kind).toBeGreaterThan(before[kind]);
        return now;
      });
      expect(errors).toEqual([]);
      return succeeded;
    },
  };
}
