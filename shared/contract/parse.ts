import type { z } from 'zod';
import { BatonError, type ErrorCode } from '../errors.ts';
import { quote } from './fields.ts';

type Path = PropertyKey[];

const mostProblems = 5;

const wording: z.core.$ZodErrorMap = (issue) => {
  if (issue.code === 'invalid_value')
    return `expected ${issue.values.map(quote).join(' or ')}, got ${quote(issue.input)}`;
  return undefined;
};

function problemsOf(issue: z.core.$ZodIssue): { path: Path; text: string }[] {
  if (issue.code === 'unrecognized_keys') {
    return issue.keys.map((key) => ({
      path: [...issue.path, key],
      text: `unknown field ${quote([...issue.path, key].join('.'))}`,
    }));
  }
  const message = issue.message.replace(/^Invalid input: /, '').replace('received undefined', 'got nothing');
  return [
    { path: issue.path, text: issue.path.length > 0 ? `${issue.path.join('.')}: ${message}` : message },
  ];
}

/** Checks input from outside. The error names each field at fault and, given `lineOf`, its line. */
export function parseInput<Schema extends z.ZodType>(
  schema: Schema,
  input: unknown,
  code: ErrorCode,
  lineOf?: (path: Path) => number | undefined,
): z.output<Schema> {
  const result = schema.safeParse(input, { error: wording });
  if (result.success) return result.data;
  const problems = result.error.issues
    .flatMap(problemsOf)
    .slice(0, mostProblems)
    .map(({ path, text }) => {
      const line = lineOf?.(path);
      return line === undefined ? text : `line ${line}: ${text}`;
    });
  throw new BatonError(code, problems.join('; '));
}
