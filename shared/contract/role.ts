/** A person without `clusters` has the role on every cluster. */
export type Person = { kind: 'operator' | 'roller' | 'reader'; name: string; clusters?: string[] };
export type Role = { kind: 'scheduler' } | { kind: 'host'; name: string } | Person;

/** Where a role gets its replies. Other clients use `_INBOX`. */
export function inboxOf(role: Role): string {
  return role.kind === 'scheduler' ? '_BATON.scheduler' : `_BATON.${role.kind}.${role.name}`;
}
