import { compareVersions, parseVersion, tagOf } from '../contract/version.ts';
import type { Tool, ToolName } from './catalog.ts';

/** What kine calls itself when it is built without a version. */
export const unstamped = 'dev';

/** A version as it was asked for, in the form that `satisfies` takes: a tag, `dev`, or a Postgres major. */
export function normalVersion(name: ToolName, asked: string): string {
  const text = asked.trim();
  if (name === 'kine' && text === unstamped) return text;
  if (name === 'postgres') {
    const [, major, minor] = /^v?(\d{1,3})(?:\.(\d{1,3}))?$/.exec(text) ?? [];
    if (major) return minor ? `v${Number(major)}.${Number(minor)}.0` : String(Number(major));
  }
  return tagOf(parseVersion(text));
}

export function satisfies(version: string, wanted: string | undefined): boolean {
  return wanted === undefined || version === wanted || version.startsWith(`v${wanted}.`);
}

function newestFirst(a: Tool, b: Tool): number {
  if (a.version === unstamped || b.version === unstamped) {
    return Number(a.version === unstamped) - Number(b.version === unstamped);
  }
  return compareVersions(b.version, a.version);
}

/** The tools that satisfy `wanted`, newest first. */
export function ranked(tools: Tool[], wanted?: string): Tool[] {
  return tools.filter((tool) => satisfies(tool.version, wanted)).sort(newestFirst);
}
