// Reads a server's answer in HTTP/1.1. Node's own client would make each request markedly more costly.
import { addHeader, type Headers, isHopByHop } from './answer.ts';

const longestHead = 1024 * 1024;
const lineFeed = 10;

export interface Head {
  status: number;
  headers: Headers;
  /** As the server wrote it. */
  text: string;
}

/** It takes only what is well formed, and throws at anything else, so that no byte is taken for part of another answer. */
export class AnswerReader {
  /** Whether the connection can carry another request after this answer. */
  keepsAlive = true;
  readonly #wantsBody: boolean;
  readonly #onHead: (head: Head) => void;
  readonly #onChunk: (chunk: Buffer) => void;
  #state: 'head' | 'counted' | 'size' | 'chunk' | 'chunk end' | 'trailers' | 'until close' | 'done' = 'head';
  /** What has come of the head, or of a line. */
  #text = '';
  /** The bytes that are left of the body, or of a chunk. */
  #left = 0;

  constructor(method: string, onHead: (head: Head) => void, onChunk: (chunk: Buffer) => void) {
    this.#wantsBody = method !== 'HEAD';
    this.#onHead = onHead;
    this.#onChunk = onChunk;
  }

  get isDone(): boolean {
    return this.#state === 'done';
  }

  get endsAtClose(): boolean {
    return this.#state === 'until close';
  }

  /** Returns how many of the bytes belong to the answer. The chunks that it finds are views of them. */
  read(data: Buffer): number {
    let at = 0;
    while (at < data.length && !this.isDone) {
      if (this.#state === 'head') at = this.#readHead(data, at);
      else if (this.#left > 0) at = this.#readBody(data, at);
      else at = this.#readLine(data, at);
    }
    return at;
  }

  #readHead(data: Buffer, start: number): number {
    const had = this.#text.length;
    const text = this.#text + data.toString('latin1', start);
    const end = text.indexOf('\r\n\r\n', had - 3) + 4;
    const isWhole = end >= 4;
    if ((isWhole ? end : text.length) > longestHead) throw new Error('its headers have no end');
    this.#text = isWhole ? '' : text;
    if (!isWhole) return data.length;
    this.#takeHead(text.slice(0, end));
    return start + end - had;
  }

  #takeHead(text: string): void {
    if (!/^HTTP\/1\.1 [1-9]\d\d[ \r]/.test(text)) throw new Error('its answer is not HTTP/1.1');
    const status = Number(text.slice(9, 12));
    if (status < 200 && status !== 101) return;
    const headers: Headers = {};
    let coding: string | undefined;
    for (let at = text.indexOf('\r\n') + 2, end = 0; at < text.length - 2; at = end + 2) {
      end = text.indexOf('\r\n', at);
      const colon = text.indexOf(':', at);
      if (colon <= at || colon > end) throw new Error('a header of its answer has no name');
      const name = text.slice(at, colon).toLowerCase();
      const value = text.slice(colon + 1, end).trim();
      if (!isHopByHop(name)) addHeader(headers, name, value);
      else if (name === 'transfer-encoding') coding = coding === undefined ? value : 'several';
      else if (name === 'connection' && /\bclose\b/i.test(value)) this.keepsAlive = false;
    }
    if (!this.#wantsBody || status === 101 || status === 204 || status === 304) this.#state = 'done';
    else this.#expectBody(coding, headers['content-length']);
    this.#onHead({ status, headers, text });
  }

  #expectBody(coding: string | undefined, length: Headers[string]): void {
    if (coding === 'chunked' && length === undefined) {
      this.#state = 'size';
    } else if (coding === undefined && length === undefined) {
      [this.#state, this.#left, this.keepsAlive] = ['until close', Number.POSITIVE_INFINITY, false];
    } else if (coding === undefined && /^\d{1,15}$/.test(String(length))) {
      this.#left = Number(length);
      this.#state = this.#left > 0 ? 'counted' : 'done';
    } else {
      throw new Error('the length of its answer is unclear');
    }
  }

  #readBody(data: Buffer, start: number): number {
    const end = Math.min(data.length, start + this.#left);
    this.#left -= end - start;
    if (this.#left === 0) this.#state = this.#state === 'chunk' ? 'chunk end' : 'done';
    this.#onChunk(data.subarray(start, end));
    return end;
  }

  #readLine(data: Buffer, start: number): number {
    const end = data.indexOf(lineFeed, start) + 1;
    this.#text += data.toString('latin1', start, end || data.length);
    if (this.#text.length > longestHead) throw new Error('a line of its answer has no end');
    if (end === 0) return data.length;
    const line = this.#text;
    this.#text = '';
    if (this.#state === 'trailers') {
      if (line === '\r\n') this.#state = 'done';
    } else if (this.#state === 'chunk end' && line === '\r\n') {
      this.#state = 'size';
    } else if (this.#state === 'size' && /^[\da-f]{1,12}(?:;.*)?\r\n$/i.test(line)) {
      this.#left = Number.parseInt(line, 16);
      this.#state = this.#left > 0 ? 'chunk' : 'trailers';
    } else {
      throw new Error('a chunk of its answer is malformed');
    }
    return end;
  }
}
