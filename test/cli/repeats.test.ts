import { expect, test } from 'vitest';
import { program } from '../../cli/program.ts';

const parse = async (verb, line) => {
  const command = (await program([verb])).commands.find((each) => each.name() === verb);
  command.parseOptions(line.split(' '));
  return command.opts();
};

test.each([
  ['roll', '--to v1.33.4 --to v1.34.3', '--to'],
  ['roll', '--reversible --no-reversible', '--no-reversible'],
  ['restore', '--from a --from b', '--from'],
  ['adopt', '-f a.yaml --file b.yaml', '--file'],
])('baton %s %s is refused', async (verb, line, flag) => {
  await expect(parse(verb, line)).rejects.toThrow(`${flag} is given twice`);
});

test('a flag may repeat its value, and a list may be given in parts', async () => {
  expect(await parse('roll', '--now --now --to v1.35.0 --to v1.35.0 --via a --via b')).toEqual({
    now: true,
    to: 'v1.35.0',
    via: ['a', 'b'],
  });
  expect(await parse('apply', '-f a -f b')).toEqual({ file: ['a', 'b'] });
});
