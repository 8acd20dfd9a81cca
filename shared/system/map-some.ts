/** Enough to hide the round trips, and few enough to leave the other side time for its clients. */
const atOnce = 8;

/** As `Promise.all` over a `map`, but a few items at a time. After a failure, no further item begins. */
export async function mapSome<Item, Result>(
  items: Item[],
  work: (item: Item) => Promise<Result>,
): Promise<Result[]> {
  const results: Result[] = [];
  const queue = items.entries();
  let hasFailed = false;
  async function worker(): Promise<void> {
    for (const [at, item] of queue) {
      if (hasFailed) return;
      results[at] = await work(item).catch((error) => {
        hasFailed = true;
        throw error;
      });
    }
  }
  await Promise.all(Array.from({ length: atOnce }, worker));
  return results;
}
