import type * as z from 'zod';

export interface Verb {
  input: z.ZodType;
  output: z.ZodType;
}

export type Verbs = Record<string, Verb>;
export type InputOf<V extends Verb> = z.output<V['input']>;
export type OutputOf<V extends Verb> = z.output<V['output']>;

export interface CallContext {
  /** The same for each copy of one call. A caller asks again every second, and any scheduler may be the one to hear it. */
  call?: string;
  /** Who calls, if NATS has said. */
  login?: string;
  /** Aborts at the caller's deadline. */
  signal: AbortSignal;
  /** Tells the caller what a long command is doing. */
  note: (text: string) => void;
}

export type Handlers<V extends Verbs> = {
  [Name in keyof V]: (input: InputOf<V[Name]>, context: CallContext) => Promise<OutputOf<V[Name]>>;
};
