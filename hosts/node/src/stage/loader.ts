/** Finds stages. The transpiler is loaded only for one that is neither built in nor in the cache. */

import { crypto, fs, packaged, v8 } from "../builtin.js";
import { builtIn, limits, transpilerId } from "../generated/constants.js";
import bindTranspiler from "../generated/transpiler.js";
import type { Home } from "../home.js";
import { readBundle } from "./bundle.js";
import { Stage } from "./sandbox.js";

const CHECKSUM_BYTES = 32;

function sha256(bytes: Uint8Array): Buffer {
  return crypto().createHash("sha256").update(bytes).digest();
}

/** Stops one byte past the limit, which is enough for the transpiler to refuse it. */
function readComponent(file: string): Buffer {
  const descriptor = fs.openSync(file, "r");
  try {
    const bytes = Buffer.allocUnsafe(Math.min(fs.fstatSync(descriptor).size, limits.component) + 1);
    return bytes.subarray(0, fs.readSync(descriptor, bytes));
  } finally {
    fs.closeSync(descriptor);
  }
}

/** The transpiler throws its refusals as text. Anything else is its own failure, or the runtime's. */
function refusal(thrown: unknown): Error {
  if (typeof thrown === "string") return new Error(thrown);
  const cause = String(thrown).split("\n")[0];
  return new Error(`this runtime cannot load it (${cause}); upgrade the runtime, or build the stage again`);
}

export class Loader {
  readonly #home: Home;

  constructor(home: Home) {
    this.#home = home;
  }

  /** An error with a `code` means that the file could not be read. */
  load(spec: string): Stage {
    if (builtIn.includes(spec)) return new Stage(readBundle(packaged(`stages/${spec}.stage`)));
    return this.compile(readComponent(spec));
  }

  compile(component: Uint8Array): Stage {
    // componentize-py needs these, which V8 has had by default since Node 22.
    if (process.versions.node.startsWith("20.")) v8().setFlagsFromString("--experimental-wasm-extended-const");
    try {
      return new Stage(readBundle(this.#transpiled(component)));
    } catch (thrown) {
      throw refusal(thrown);
    }
  }

  #transpiled(component: Uint8Array): Buffer {
    const id = sha256(component).toString("hex");
    const name = `cache/${id}-${transpilerId}.stage`;
    try {
      const cached = this.#home.read(name, 0);
      const bundle = cached.subarray(0, -CHECKSUM_BYTES);
      if (sha256(bundle).equals(cached.subarray(-CHECKSUM_BYTES))) return bundle;
    } catch {
      // A cache that cannot be used only costs time.
    }
    const transpiler = bindTranspiler();
    transpiler.initSync({ module: packaged("transpiler.wasm") });
    const bundle = Buffer.from(transpiler.transpile(component, id));
    try {
      this.#home.replace(name, Buffer.concat([bundle, sha256(bundle)]));
    } catch {
      // The same.
    }
    return bundle;
  }
}
