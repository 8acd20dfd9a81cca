// The host's disk. Only what was flushed is sure to survive a power cut.
import { effect, later, world } from './kernel.ts';

export const systemError = (code, path) => Object.assign(new Error(`${code}: ${path}`), { code });

const directory = () => ({ entries: new Map(), flushed: new Map(), watchers: [] });

export class Disk {
  full = false;
  /** The next flush fails. */
  failing = false;
  /** Called with each path that a rename gives new content. */
  onReplace = () => {};
  onRemove = () => {};
  #root = directory();
  #found = new Map();

  find(path) {
    let node = this.#found.get(path);
    if (node) return node;
    const cut = path.lastIndexOf('/');
    node = path === '' ? this.#root : this.find(path.slice(0, cut))?.entries?.get(path.slice(cut + 1));
    if (node?.entries) this.#found.set(path, node);
    return node;
  }

  require(path) {
    const node = this.find(path);
    if (!node) throw systemError('ENOENT', path);
    return node;
  }

  #link(path, node) {
    const cut = path.lastIndexOf('/');
    const [parent, name] = [this.require(path.slice(0, cut)), path.slice(cut + 1)];
    if (parent.entries.get(name)?.entries) this.#found.clear();
    if (node) parent.entries.set(name, node);
    else parent.entries.delete(name);
    return { parent, name };
  }

  makeDirectory(path) {
    if (this.find(path)) return;
    this.makeDirectory(path.slice(0, path.lastIndexOf('/')));
    const node = directory();
    const { parent, name } = this.#link(path, node);
    parent.flushed.set(name, node);
  }

  write(path, text) {
    effect(`writes ${path}`);
    if (!this.find(path)) this.#link(path, { text: '', flushedText: '' });
    Object.assign(this.find(path), { text: this.full ? '' : text, written: world.lastEncoded });
    if (this.full) throw systemError('ENOSPC', path);
  }

  flush(path) {
    effect(`flushes ${path}`);
    const node = this.require(path);
    if (this.failing) {
      this.failing = false;
      throw systemError('EIO', path);
    }
    if (node.entries) node.flushed = new Map(node.entries);
    else node.flushedText = node.text;
  }

  rename(from, to) {
    effect(`renames to ${to}`);
    const node = this.require(from);
    this.#link(from, undefined);
    this.#announce(this.#link(to, node));
    this.onReplace(to, node);
  }

  remove(path) {
    if (!this.find(path)) return;
    effect(`removes ${path}`);
    this.onRemove(path);
    this.#announce(this.#link(path, undefined));
  }

  #announce({ parent, name }) {
    for (const { owner, changed } of parent.watchers) {
      if (owner.alive) later(world.random.between(0, 3), owner, () => changed('rename', name));
    }
  }

  /** Of what was not flushed, each directory's changes and each file's content are kept or lost by chance. */
  cutPower(node = this.#root) {
    this.#found.clear();
    if (node.entries) {
      node.entries = new Map(world.random.chance(0.5) ? node.flushed : node.entries);
      node.flushed = new Map(node.entries);
      for (const child of node.entries.values()) this.cutPower(child);
    } else {
      if (world.random.chance(0.5)) node.text = node.flushedText;
      node.flushedText = node.text;
    }
  }
}
