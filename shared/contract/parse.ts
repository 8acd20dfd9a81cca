import * as z from 'zod';
import { BatonError, type ErrorCode } from '../system/errors.ts';
import { quote } from './fields.ts';
import { meantBy } from './spelling.ts';
import { typographyIn } from './text-fault.ts';

type Path = PropertyKey[];

interface Problem {
  path: Path;
  text: string;
  /** The field that an unknown one was meant to be. */
  meant?: Path;
}

const mostProblems = 5;
const plainTypes: Record<string, string> = {
  boolean: 'true or false',
  number: 'a number',
  int: 'a whole number',
};

function hint(given: unknown, meant?: string): string {
  const typography = typeof given === 'string' && typographyIn(given);
  if (typography) return ` (it has ${typography})`;
  return meant ? ` (did you mean ${quote(meant)}?)` : '';
}

const wording: z.core.$ZodErrorMap = (issue) => {
  if (issue.code === 'invalid_value')
    return `expected ${issue.values.map(quote).join(' or ')}, got ${quote(issue.input)}`;
  if (issue.code === 'invalid_type' && plainTypes[issue.expected])
    return `expected ${plainTypes[issue.expected]}, got ${quote(issue.input)}`;
  // A message is the only way from here to `problemsOf`, which needs the known fields.
  if (issue.code === 'unrecognized_keys' && issue.inst instanceof z.ZodObject)
    return Object.keys(issue.inst.shape).join();
  return undefined;
};

function problemsOf(issue: z.core.$ZodIssue): Problem[] {
  if (issue.code === 'unrecognized_keys') {
    return issue.keys.slice(0, mostProblems).map((key) => {
      const [path, meant] = [[...issue.path, key], meantBy(key, issue.message.split(','))];
      const text = `unknown field ${quote(path.join('.'))}${hint(key, meant)}`;
      return { path, text, meant: meant === undefined ? undefined : [...issue.path, meant] };
    });
  }
  const { path, input } = issue;
  const cause = issue.code === 'invalid_key' ? (issue.issues[0] ?? issue) : issue;
  const message =
    input === null && path.length > 0
      ? 'it is empty: give it a value, or leave it out if it is optional'
      : cause.message.replace(/^Invalid input: /, '').replace('received undefined', 'got nothing') +
        hint(input, issue.code === 'invalid_value' ? meantBy(input, issue.values) : undefined);
  // A key, too, is from outside.
  const field = path.map((step) => (/^[\w./-]{1,64}$/.test(String(step)) ? step : quote(step))).join('.');
  return [{ path, text: path.length > 0 ? `${field}: ${message}` : message }];
}

/** Checks input from outside. The error names each field at fault and, given `lineOf`, its line. */
export function parseInput<Schema extends z.ZodType>(
  schema: Schema,
  input: unknown,
  code: ErrorCode,
  lineOf?: (path: Path) => number | undefined,
): z.output<Schema> {
  const result = schema.safeParse(input, { error: wording, reportInput: true });
  if (result.success) return result.data;
  const all = result.error.issues.slice(0, 4 * mostProblems).flatMap(problemsOf);
  const problems = all
    .filter(({ path }) => !all.some(({ meant }) => meant?.join() === path.join()))
    .slice(0, mostProblems)
    .map(({ path, text }) => {
      const line = lineOf?.(path);
      return line === undefined ? text : `line ${line}: ${text}`;
    });
  throw new BatonError(code, problems.join('; '));
}
