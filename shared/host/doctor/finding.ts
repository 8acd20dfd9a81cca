export interface Finding {
  check: string;
  status: 'ok' | 'warning' | 'problem';
  found: string;
  remedy?: string;
}

export type Verdict = Omit<Finding, 'check'>;

export const ok = (found: string): Verdict => ({ status: 'ok', found });
export const warning = (found: string, remedy: string): Verdict => ({ status: 'warning', found, remedy });
export const problem = (found: string, remedy: string): Verdict => ({ status: 'problem', found, remedy });

export const gigabytes = (bytes: number): string => `${(bytes / 2 ** 30).toFixed(1)} GB`;
