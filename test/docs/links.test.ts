import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';

const checkout = fileURLToPath(new URL('../..', import.meta.url));
const pages = readdirSync(join(checkout, 'docs'), { recursive: true })
  .filter((name) => name.endsWith('.md'))
  .map((name) => `docs/${name}`);

/** A page without its code blocks, where a comment would pass for a heading. */
const proseOf = (path) => readFileSync(path, 'utf8').replace(/^ *```[\s\S]*?^ *```/gm, '');

/** As GitHub makes them: a repeated heading gets a number. */
function anchorsOf(path) {
  const slugs = [...proseOf(path).matchAll(/^#{1,6} +(.+)$/gm)].map(([, heading]) =>
    heading
      .replace(/\]\([^)]*\)/g, '')
      .trim()
      .toLowerCase()
      .replace(/[^\p{L}\p{N}_ -]/gu, '')
      .replaceAll(' ', '-'),
  );
  return slugs.map((slug, index) => {
    const earlier = slugs.slice(0, index).filter((each) => each === slug).length;
    return earlier > 0 ? `${slug}-${earlier}` : slug;
  });
}

function relativeLinksOf(path) {
  const prose = proseOf(path).replace(/`[^`\n]*`/g, '');
  return [...prose.matchAll(/\]\(([^)\s]+)[^)]*\)/g)]
    .map(([, link]) => link)
    .filter((link) => !/^[a-z]+:/.test(link));
}

function resolves(from, link) {
  const [file, anchor] = link.split('#').map(decodeURIComponent);
  const target = file ? join(dirname(from), file) : from;
  return existsSync(target) && (!anchor || !target.endsWith('.md') || anchorsOf(target).includes(anchor));
}

test.each(['README.md', ...pages])('each relative link and anchor in %s resolves', (page) => {
  const path = join(checkout, page);
  expect(relativeLinksOf(path).filter((link) => !resolves(path, link))).toEqual([]);
});
