const firstMs = 250;

/** The pause before another try, after so many failures in a row. */
export function backOffMs(failures: number, longestMs: number): number {
  return failures === 0 ? 0 : Math.min(firstMs * 2 ** (failures - 1), longestMs);
}
