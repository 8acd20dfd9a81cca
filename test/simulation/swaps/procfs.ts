// Put in place of what Baton reads from /proc.
import * as z from 'zod';
import { here, processWith } from '../world/kernel.ts';

export const processId = z.object({ pid: z.number(), startTicks: z.number(), bootId: z.string() });
export const isAlive = ({ pid }) => processWith(pid).alive;
export const identify = (pid) => (isAlive({ pid }) ? { pid, startTicks: pid, bootId: 'boot' } : undefined);
export const listensOn = (pid, port) => here().listeners.get(port)?.pid === pid;
export const isBusy = () => false;
export const leadsSession = () => false;
export const mayBeAlive = isAlive;
