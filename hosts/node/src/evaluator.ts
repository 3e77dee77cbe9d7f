/** What the engine's evaluator needs of this process. The engine builds each request and checks each reply. */

import { fs, os, path } from "./builtin.js";

export interface Post {
  url: string;
  headers: [string, string][];
  body: string;
  timeout_ms: number;
  reply_limit: number;
}

/** There is no `status` if no whole reply came. */
export interface Reply {
  status?: number;
  body: Uint8Array;
  timedOut: boolean;
}

export const environment = {
  variable: (name: string): string | undefined => process.env[name],

  read(file: string, limit: number): Buffer {
    const descriptor = fs.openSync(file.startsWith("~/") ? path.join(os().homedir(), file.slice(2)) : file, "r");
    try {
      const bytes = Buffer.alloc(limit);
      return bytes.subarray(0, fs.readSync(descriptor, bytes));
    } finally {
      fs.closeSync(descriptor);
    }
  },
};

export async function carry({ url, headers, body, timeout_ms, reply_limit }: Post): Promise<Reply> {
  const signal = AbortSignal.timeout(timeout_ms);
  try {
    const response = await fetch(url, { method: "POST", headers, body, signal, redirect: "manual" });
    const chunks: Uint8Array[] = [];
    let size = 0;
    for await (const chunk of response.body ?? []) {
      chunks.push(chunk);
      if ((size += chunk.length) > reply_limit) break;
    }
    return { status: response.status, body: Buffer.concat(chunks), timedOut: false };
  } catch {
    return { body: new Uint8Array(), timedOut: signal.aborted };
  }
}
