import type { IncomingHttpHeaders } from 'node:http';
import type { HttpReply, HttpRequest } from '../service.js';

export interface S3Request {
  readonly bucket: string;
  readonly key: string;
  readonly query: URLSearchParams;
  readonly headers: IncomingHttpHeaders;
  readonly body: Buffer;
}

/** Reads a path-style request, which the SDK sends to an endpoint that is an IP address. */
export function readRequest({ target, headers, body }: HttpRequest): S3Request {
  const [path = '', query] = target.split('?');
  const [, bucket = '', ...key] = path.split('/');
  return {
    bucket,
    key: decodeURIComponent(key.join('/')),
    query: new URLSearchParams(query),
    headers,
    body: headers['x-amz-decoded-content-length'] ? joinChunks(body) : body,
  };
}

/** Each chunk follows its length in hex. An empty one ends the data, before any checksum. */
function joinChunks(body: Buffer): Buffer {
  const chunks: Buffer[] = [];
  for (let at = 0; ; ) {
    const start = body.indexOf('\r\n', at) + 2;
    const length = Number.parseInt(body.toString('latin1', at, start), 16);
    if (!(length > 0)) return Buffer.concat(chunks);
    chunks.push(body.subarray(start, start + length));
    at = start + length + 2;
  }
}

interface Elements {
  readonly [name: string]: string | number | boolean | undefined | readonly Elements[];
}

export function xmlReply(root: string, content: Elements): HttpReply {
  const body = `<?xml version="1.0" encoding="UTF-8"?>${xml({ [root]: [content] })}`;
  return { headers: { 'content-type': 'application/xml' }, body };
}

function xml(elements: Elements): string {
  const escaped = (text: string) =>
    text.replace(/[&<>\r\n]/g, (character) => `&#${character.charCodeAt(0)};`);
  return Object.entries(elements)
    .flatMap(([name, value]) => {
      if (value === undefined) return [];
      const contents = typeof value === 'object' ? value.map(xml) : [escaped(String(value))];
      return contents.map((content) => `<${name}>${content}</${name}>`);
    })
    .join('');
}
