import { underSystemd } from '../systemd.ts';

export const rounds = 3;
export const run = underSystemd('pauses');
