/**
 * Node's limit on a session's memory, out of reach. It goes on counting the bytes that were queued when a stream was
 * reset, so at any real limit a connection that lives long would refuse all new streams. The windows bound the memory.
 */
export const noMemoryLimit = { maxSessionMemory: 2 ** 31 - 1 };
