import { existsSync, readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { raisePriority } from '../../shared/system/priority.ts';
import { identify, leadsSession } from '../../shared/system/procfs.ts';
import { eventually, startProcess } from '../support/basics.ts';
import { cannotRun } from '../support/skips.ts';

const noAutogroups = !existsSync('/proc/self/autogroup') && 'this kernel has no autogroups';
const notRoot = process.getuid() !== 0 && 'raising a priority takes root';
const niceOf = ({ pid }) => Number(readFileSync(`/proc/${pid}/autogroup`, 'utf8').split(' ').at(-1));

test.skipIf(cannotRun(noAutogroups || notRoot))(
  'a priority stays raised until the last who raised it lets go, and a session that others share is left alone',
  async () => {
    const leader = identify((await startProcess('setsid', ['sleep', '600'])).pid);
    const follower = identify((await startProcess('sleep', ['600'])).pid);
    await eventually(() => expect(leadsSession(leader.pid)).toBe(true));
    const usual = niceOf(follower);
    const [first, second] = [raisePriority([leader, follower]), raisePriority([leader])];
    expect([leader, follower].map(niceOf)).toEqual([-10, usual]);
    first();
    expect(niceOf(leader)).toBe(-10);
    second();
    expect(niceOf(leader)).toBe(0);
  },
);
