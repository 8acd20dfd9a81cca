import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { parse } from 'yaml';

export const examplePath = (name) => fileURLToPath(new URL(`../../deploy/${name}.yaml`, import.meta.url));
export const example = (name) => parse(readFileSync(examplePath(name), 'utf8'));
