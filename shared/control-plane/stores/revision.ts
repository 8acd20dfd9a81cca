/**
 * Where a restored store's revisions go on. Below the highest that any client has seen, its watch
 * would stall in silence. That one may have been lost with the store, so the clock gives the number:
 * it stays ahead of 100,000 writes a second, and within what a JavaScript number can hold.
 */
export function restoredRevision(): number {
  return Date.now() * 100;
}
