// These keep CI's coverage whole as tests are added.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { checkout } from '../support/package.ts';
import { findTestFiles, tags } from './tags.ts';

const files = findTestFiles(checkout)
  .filter(({ path }) => path !== 'test/runner/layout.test.ts')
  .map((file) => ({ ...file, source: readFileSync(join(checkout, file.path), 'utf8') }));
const pathsWhere = (isWrong) => files.filter(isWrong).map(({ path }) => path);
const featureOf = ({ path }) => path.split('/')[1];

test('each feature that has tests on real programs has one that is tagged for CI', () => {
  const real = files.filter(({ tags }) => tags.includes('real'));
  const covered = new Set(real.filter(({ inCi }) => inCi !== 'none').map(featureOf));
  expect(covered).toEqual(new Set(real.map(featureOf)));
});

test('a file that starts real programs, or has any other tag, is tagged real', () => {
  const starts = /\b(new \w*Installation|Installation\.start|programsOf|startNats|useRig|\w+Host\.start)\(/;
  expect(
    pathsWhere(({ tags, source }) => !tags.includes('real') && (tags.length > 0 || starts.test(source))),
  ).toEqual([]);
});

test('a file that makes hosts is tagged root and offline', () => {
  const isTagged = (tags) => tags.includes('root') && tags.includes('offline');
  expect(pathsWhere(({ tags, source }) => source.includes('whyNoHost(') && !isTagged(tags))).toEqual([]);
});

test('CI runs nothing that needs a long build', () => {
  const isSlow = (tags) => tags.includes('slow-build') || tags.includes('upstream');
  expect(pathsWhere(({ tags, inCi }) => inCi !== 'none' && isSlow(tags))).toEqual([]);
});

test('every skip goes through cannotRun, which gives the reason and fails in CI', () => {
  const otherSkip = /\.skipIf\((?!\s*cannotRun\()|\b(it|test|describe)\.(runIf|skip|todo)\b|\bskip\(/;
  expect(pathsWhere(({ source }) => otherSkip.test(source))).toEqual([]);
});

test('CONTRIBUTING.md explains each tag', () => {
  const page = readFileSync(join(checkout, 'CONTRIBUTING.md'), 'utf8');
  expect(Object.keys(tags).filter((tag) => !page.includes(`| \`${tag}\` |`))).toEqual([]);
});
