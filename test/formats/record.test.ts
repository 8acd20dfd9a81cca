import { readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { RecordFile } from '../../services/slot-placer/lifecycle/record-file.ts';
import { clusterSpec } from '../../shared/contract/cluster-file.ts';
import { readIdentity, writeIdentity } from '../../shared/host/backup-manifest.ts';
import { Layout } from '../../shared/host/layout.ts';
import { recordMigrations } from '../../shared/host/record/migrations.ts';
import { inState, readRecord, slotOf } from '../../shared/host/record.ts';
import { tempDir, writeFile } from '../support/basics.ts';
import { manifest } from '../support/package.ts';

const readJson = (path) => JSON.parse(readFileSync(path, 'utf8'));
const sample = (name) => readJson(new URL(name, import.meta.url));
const recordsIn = (format) =>
  readdirSync(new URL(format, import.meta.url)).flatMap((file) =>
    file.startsWith('record') ? format + file : [],
  );

function stored(content) {
  const layout = new Layout(tempDir());
  const path = writeFile(layout.record(content.name), JSON.stringify(content));
  const read = () => readRecord(layout, content.name);
  const write = (change = (record) => record) => {
    new RecordFile(layout, read()).write(change(read()));
    return readJson(path);
  };
  return { layout, path, read, write };
}

function keepPrevious(layout, packageJson) {
  writeFile(layout.install('root', 'releases', 'old', 'package.json'), JSON.stringify(packageJson));
  symlinkSync('releases/old', layout.install('root', 'previous'));
}

describe.each(recordsIn('1/'))('%s', (name) => {
  test('opens whole, and is written in format 2', () => {
    // In the samples, a slot that emulates a minor has no flags but those for that.
    const renamed = JSON.parse(
      JSON.stringify(sample(name)).replaceAll('"authorities"', '"caDigests"'),
      (_, value) =>
        value?.emulates && value.spec ? { ...value, spec: { ...value.spec, args: undefined } } : value,
    );
    expect(stored(sample(name)).write()).toEqual({ ...renamed, format: 2, incarnation: 'first' });
  });

  test('stays in format 1 while the host can go back to a release that reads no other', () => {
    const { layout, write } = stored(sample(name));
    keepPrevious(layout, {});
    expect(write()).toEqual({ ...sample(name), incarnation: 'first' });
  });
});

test.each(recordsIn('2/'))('%s opens whole, also by way of format 1', (name) => {
  const { format, ...content } = sample(name);
  const { layout, read, write } = stored(sample(name));
  expect(read()).toEqual(content);
  keepPrevious(layout, {});
  expect(write().format).toBe(1);
  expect(read()).toEqual(content);
});

test('a record whose slot has a bridge is not written in format 1', () => {
  const { layout, write } = stored(sample(recordsIn('2/')[0]));
  keepPrevious(layout, {});
  const bridged = (record) => {
    slotOf(record).bridged = true;
    return record;
  };
  expect(write((record) => bridged(structuredClone(record))).format).toBe(2);
});

test("a replica's record is not written in format 1, whose release would serve it as the whole cluster", () => {
  const { layout, write } = stored(sample(recordsIn('2/')[0]));
  keepPrevious(layout, {});
  const replica = { host: 'a', since: 1, lineup: { id: 'one', epoch: 1, replicas: [] } };
  expect(write((record) => ({ ...record, replica }))).toMatchObject({ format: 2, replica });
});

test('this release says which format it reads, so that the next does not keep to an older one', () => {
  const { layout, write } = stored(sample('1/record.json'));
  keepPrevious(layout, manifest);
  expect([write().format, manifest.storedFormat]).toEqual([2, recordMigrations.length + 1]);
});

test("emulation's flags leave the spec wherever a record has one, and the user's flags stay", () => {
  const old = sample('1/record-in-roll.json');
  const flag = '--emulated-version=1.33';
  const args = { apiserver: ['--v=2', flag], controllerManager: [flag], scheduler: [flag] };
  old.previous = { ...structuredClone(old.roll.target), by: 'earlier' };
  const configsOf = ({ slots, roll, previous }) => [slots.a, slots.b, roll.target, previous];
  for (const config of configsOf(old))
    Object.assign(config, { emulates: '1.33', spec: { ...config.spec, args } });
  for (const { spec, emulates } of configsOf(stored(old).read()))
    expect([spec.args, emulates]).toEqual([{ apiserver: ['--v=2'] }, '1.33']);
});

const oddities = { later: { on: true }, store: { kind: 'etcd', version: '3.7', maxConnections: 1 } };

test('a spec that validation would refuse opens, and survives a rewrite', () => {
  const old = sample('1/record.json');
  const spec = Object.assign(slotOf(old).spec, oddities);
  expect(clusterSpec.safeParse(spec).success).toBe(false);
  expect(slotOf(stored(old).write()).spec).toEqual(spec);
});

test("a backup's identity opens whole, also with such a spec, but not with a path for a name", () => {
  const { format, ...content } = sample('1/backup-identity.json');
  Object.assign(content.spec, oddities);
  const layout = new Layout(tempDir());
  const path = writeFile(layout.path('identity.json'), JSON.stringify({ format, ...content }));
  writeIdentity(layout, layout.root, readIdentity(layout.root));
  expect(readJson(path)).toEqual({ format: 2, ...content });
  writeIdentity(layout, layout.root, { ...content, spec: { ...content.spec, name: '../other' } });
  expect(() => readIdentity(layout.root)).toThrow('DNS label');
  writeFile(path, JSON.stringify({ format: 3, ...content }));
  expect(() => readIdentity(layout.root)).toThrow('A newer release wrote it');
});

test('a record in a newer format is neither read nor written over, and its older copy is not offered', () => {
  const { layout, path, read } = stored(sample('1/record.json'));
  const record = read();
  writeFile(layout.recordCopy('prod'), readFileSync(path, 'utf8'));
  writeFile(path, JSON.stringify({ ...record, format: 3 }));
  for (const use of [read, () => new RecordFile(layout, record).write(record)])
    expect(use).toThrow(
      /it has format 3, and this Baton reads format 2. A newer release wrote it: run that release$/,
    );
  expect(readJson(path).format).toBe(3);
});

describe('the life cycle', () => {
  const inStage = (stage) => (record) => ({ ...record, roll: { ...record.roll, stage } });
  const rolling = (stage) => stored(inStage(stage)(sample('1/record-in-roll.json')));

  test.each([
    ['go from running to stopped', 'placed', (record) => inState(record, 'stopped')],
    ['have movedTo while it is running', 'placed', (record) => ({ ...record, movedTo: 'south' })],
    ['take its roll from stage placing to committed', 'placing', inStage('committed')],
    ['take its roll from stage stopping to undoing', 'stopping', inStage('undoing')],
    ['take its roll from stage committed to none', 'committed', (record) => ({ ...record, roll: undefined })],
  ])('a record cannot %s', (words, stage, change) => {
    const { read, write } = rolling(stage);
    const before = read();
    expect(() => write(change)).toThrow(`prod cannot ${words}`);
    expect(read()).toEqual(before);
  });

  test('a delete drops the roll, and only a start after it makes a new incarnation', () => {
    const { write } = rolling('placed');
    const [deleting, stopped, creating, running] = ['deleting', 'stopped', 'creating', 'running'].map(
      (state) => write((record) => inState(record, state)),
    );
    expect(deleting).not.toHaveProperty('roll');
    expect([stopped.incarnation, running.incarnation]).toEqual(['first', creating.incarnation]);
    expect(creating.incarnation).not.toBe('first');
  });
});
