import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, renameSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { execaSync } from 'execa';
import { runsDir } from './execute.ts';

const path = join(runsDir, 'passed.json');

/** A hash of every file that git does not ignore, committed or not. The manual counts, because tests read it. */
function fingerprint(): string {
  const hash = createHash('sha256');
  const { stdout } = execaSync('git', ['ls-files', '-z', '--cached', '--others', '--exclude-standard']);
  for (const file of stdout.split('\0').sort())
    if (statSync(file, { throwIfNoEntry: false })?.isFile())
      hash.update(`${file}\0`).update(readFileSync(file));
  return hash.digest('hex');
}

/** The checks that have passed in earlier runs. */
export class Notes {
  readonly #source = fingerprint();
  readonly #passed = new Set<string>();

  /** Notes that were made for another source are forgotten, unless `keep` is set. */
  constructor(keep: boolean) {
    if (!existsSync(path)) return;
    const { source, passed } = JSON.parse(readFileSync(path, 'utf8'));
    if (keep || source === this.#source) this.add(passed);
    else {
      console.log('The source has changed, so earlier passes are forgotten. --keep would have kept them.');
      this.add([]);
    }
  }

  has(check: string): boolean {
    return this.#passed.has(check);
  }

  /** Writes the notes at once and by a rename, so that a run may be killed at any moment. */
  add(checks: string[]): void {
    for (const check of checks) this.#passed.add(check);
    mkdirSync(runsDir, { recursive: true });
    writeFileSync(
      `${path}.new`,
      JSON.stringify({ source: this.#source, passed: [...this.#passed] }, null, 2),
    );
    renameSync(`${path}.new`, path);
  }
}
