import { networkInterfaces } from 'node:os';

/** Whether loopback is the only network, as under `offline.sh`. */
export const isOffline = () => Object.keys(networkInterfaces()).join() === 'lo';
