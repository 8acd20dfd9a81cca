import { PassThrough } from 'node:stream';
import { limitsIn, type ReadOptions } from '../bus/streams.ts';

type Reader<T> = (cluster: string | undefined, options: ReadOptions) => AsyncIterable<T>;

async function* readEach<T>(clusters: string[], options: ReadOptions, read: Reader<T>): AsyncGenerator<T> {
  const [merged, ended] = [new PassThrough({ objectMode: true }), new AbortController()];
  const signal = AbortSignal.any([ended.signal, ...(options.signal ? [options.signal] : [])]);
  const copy = async (cluster: string): Promise<void> => {
    for await (const each of read(cluster, { ...options, signal })) merged.write(each);
  };
  Promise.all([...new Set(clusters)].map(copy)).then(
    () => merged.end(),
    (error) => merged.destroy(error),
  );
  try {
    yield* merged;
  } finally {
    ended.abort();
  }
}

/** Reads about one cluster, or about all that the login may see. A limited login must ask for each by name. */
export async function* readClusters<T>(
  cluster: string | undefined,
  options: ReadOptions,
  read: Reader<T>,
): AsyncGenerator<T> {
  try {
    yield* read(cluster, options);
  } catch (error) {
    const own = cluster === undefined && limitsIn(error);
    if (!own) throw error;
    yield* readEach(own, options, read);
  }
}
