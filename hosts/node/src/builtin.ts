/** Node's own modules. Importing one as an ES module loads its lazy parts too, which slows the start. */

import { createRequire } from "node:module";

const load = createRequire(import.meta.url);

export const fs = load("node:fs") as typeof import("node:fs");
export const path = load("node:path") as typeof import("node:path");
export const childProcess = () => load("node:child_process") as typeof import("node:child_process");
export const crypto = () => load("node:crypto") as typeof import("node:crypto");
export const os = () => load("node:os") as typeof import("node:os");
export const v8 = () => load("node:v8") as typeof import("node:v8");

/** A file that the build put beside the bundled code. */
export function packaged(name: string): Buffer<ArrayBuffer> {
  return fs.readFileSync(new URL(name, import.meta.url)) as Buffer<ArrayBuffer>;
}
