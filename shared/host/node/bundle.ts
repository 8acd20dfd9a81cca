/** What one node needs to join. */
export interface Bundle {
  /** Contents by name. They name one another by relative paths, so their directory can go anywhere. */
  files: Record<string, string>;
  /** To be run in that directory. No word of it needs quoting. */
  command: string[];
  expiresAt?: string;
  warnings: string[];
}

export const startFile = 'start.sh';

export function startScript(command: string[]): string {
  return `#!/bin/sh\ncd "$(dirname "$0")" || exit\nexec ${command.join(' ')} "$@"\n`;
}
