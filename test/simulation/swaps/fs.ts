// Put in place of node:fs. A descriptor is its path.
import { current, here } from '../world/kernel.ts';

const disk = () => here().disk;

export const openSync = (path) => path;
export const closeSync = () => {};
export const chmodSync = () => {};
export const fsyncSync = (path) => disk().flush(path);
export const existsSync = (path) => disk().find(path) !== undefined;
export const mkdirSync = (path) => disk().makeDirectory(path);
export const readdirSync = (path) => [...disk().require(path).entries.keys()];
export const readFileSync = (path) => disk().require(path).text;
export const writeFileSync = (path, text) => disk().write(path, text);
export const renameSync = (from, to) => disk().rename(from, to);
export const rmSync = (path) => disk().remove(path);
export const statSync = (path) =>
  disk().find(path) && {
    size: disk().find(path).text?.length,
    isDirectory: () => Boolean(disk().find(path).entries),
  };
export const realpathSync = { native: (path) => path };
export const watch = (path, _, changed) => disk().require(path).watchers.push({ owner: current, changed });
export const statfsSync = () => ({ bavail: 1, bsize: 1 });
