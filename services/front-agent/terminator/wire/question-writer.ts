// Writes a question in HTTP/1.1. The server trusts the front's word on who the user is, so no client's text
// may be able to end a line, and no body may be longer or shorter than its framing says.
import type { Socket } from 'node:net';
import type { Body, Question } from './exchange.ts';

const token = /^[\w!#$%&'*+.^`|~-]+$/;
const fitsLine = /^[\t -~\x80-\xff]*$/;
const fitsPath = /^\/[!-\xff]*$/;

/** Without this, the server would read the body of a GET as another request, under another client's name. */
function framingOf({ method, body }: Question): string {
  if (!body) return method === 'GET' ? '' : 'content-length: 0\r\n';
  return body.length === undefined ? 'transfer-encoding: chunked\r\n' : `content-length: ${body.length}\r\n`;
}

/** It throws if HTTP/1.1 cannot carry the question. */
export function headOf(question: Question): string {
  const { method, path, headers } = question;
  if (!token.test(method) || !fitsPath.test(path))
    throw new Error('HTTP/1.1 cannot carry its method or path');
  let head = `${method} ${path} HTTP/1.1\r\n`;
  for (let at = 0; at < headers.length; at += 2) {
    const name = headers[at] ?? '';
    const value = headers[at + 1] ?? '';
    if (!token.test(name) || !fitsLine.test(value))
      throw new Error('HTTP/1.1 cannot carry one of its headers');
    head += `${name}: ${value}\r\n`;
  }
  return `${head}${framingOf(question)}\r\n`;
}

/** Sends the head with the body's first bytes. Returns the function that stops sending, and says whether all was sent. */
export function sendWithBody(socket: Socket, head: string, { stream, length, isCut }: Body): () => boolean {
  let [unsent, sent, isSent] = [head, 0, false];
  const resume = (): void => void stream.resume();
  const refuse = (): void =>
    void socket.destroy(new Error("the client's body is not as long as it has said"));

  function write(chunk: Buffer): void {
    if (chunk.length === 0) return;
    sent += chunk.length;
    if (length !== undefined && sent > length) return void refuse();
    socket.cork();
    if (length === undefined) unsent += `${chunk.length.toString(16)}\r\n`;
    if (unsent) socket.write(unsent, 'latin1');
    socket.write(chunk);
    if (length === undefined) socket.write('\r\n', 'latin1');
    socket.uncork();
    [unsent, isSent] = ['', sent === length];
    if (socket.writableNeedDrain) stream.pause();
  }
  function end(): void {
    if (isCut()) return;
    if (length === undefined) unsent += '0\r\n\r\n';
    else if (sent < length) return void refuse();
    if (unsent) socket.write(unsent, 'latin1');
    isSent = true;
  }

  socket.on('drain', resume);
  stream.on('data', write).on('end', end);
  return () => {
    socket.off('drain', resume);
    stream.off('data', write).off('end', end);
    return isSent;
  };
}
