import { readFileSync, writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { parse } from 'yaml';
import { versions } from './installation.ts';

/** The versions in the docs' examples. They may need a long build, so the tests run `versions` instead. */
export const documented = { old: 'v1.36.8', new: 'v1.37.3' };
export const withTestVersions = (text) =>
  text.replaceAll(documented.old, versions.old).replaceAll(documented.new, versions.new);

export const examplePath = (name) => fileURLToPath(new URL(`../../deploy/${name}.yaml`, import.meta.url));
export const exampleText = (name) => withTestVersions(readFileSync(examplePath(name), 'utf8'));
export const example = (name) => parse(exampleText(name));

/** Writes an example, with the tests' versions, where that installation can apply it. */
export function exampleFile({ layout }, name) {
  const path = layout.path(`example-${name}.yaml`);
  writeFileSync(path, exampleText(name));
  return path;
}
