/** A loaded stage, and one conversation's running copy of it. The engine calls both. */

import type { Bundle, CoreModule } from "./bundle.js";
import { Meter } from "./meter.js";
import { link } from "./wasi.js";

type Interface = Record<string, ((...parameters: unknown[]) => unknown) | undefined>;
type Realloc = (old: number, oldSize: number, align: number, size: number) => number;
type Bindings = (
  charge: (bytes: number) => void,
  decoder: typeof TextDecoder,
  lowerText: (memory: WebAssembly.Memory, allocate: Realloc, item: number, result: number) => void,
) => (
  find: (name: string) => CoreModule | undefined,
  imports: object,
  instantiate: (module: CoreModule, imports?: WebAssembly.Imports) => WebAssembly.Instance,
) => Record<string, Interface>;

/** An item's text, or a message's canonical JSON. It works only during the call that it came with. */
type Read = (index: number, isNative: boolean) => Uint8Array | undefined;

const unreadable: Read = () => undefined;
const decoder = new TextDecoder();

export class Stage {
  readonly sha256: string;
  readonly modules: Map<string, CoreModule>;
  readonly bindings: Bindings;

  constructor({ sha256, bindings, modules }: Bundle) {
    this.sha256 = sha256;
    this.modules = modules;
    this.bindings = new Function("charge", "TextDecoder", "lowerText", bindings) as Bindings;
  }

  instantiate(deadlineMs: number): Sandbox {
    return new Sandbox(this, deadlineMs);
  }
}

class Sandbox {
  readonly #meter = new Meter();
  readonly #functions: Interface;
  #read = unreadable;

  constructor(stage: Stage, deadlineMs: number) {
    const meter = this.#meter;
    class MeteredDecoder extends TextDecoder {
      override decode(bytes: ArrayBufferView<ArrayBuffer>): string {
        meter.lift(bytes.byteLength);
        return super.decode(bytes);
      }
    }
    const transcript = { native: (message: number) => this.#read(message, true) };
    const exports = meter.run(deadlineMs, () =>
      stage.bindings((bytes) => meter.lift(bytes), MeteredDecoder, this.#lowerText)(
        (name) => stage.modules.get(name),
        link(meter, { "jev:bus/transcript": transcript }),
        (module, imports) => {
          meter.admit(module);
          return new WebAssembly.Instance(module.compiled, { ...imports, "jev:guard": meter.guard });
        },
      ),
    );
    const exported = (prefix: string) => Object.entries(exports).find(([name]) => name.startsWith(prefix))?.[1] ?? {};
    const { describe, open, advance } = exported("jev:bus/stage@");
    const { plan, approve } = exported("jev:bus/review@");
    this.#functions = { describe, open, advance, plan, approve };
  }

  /** `transcript.text`, which writes its `option<list<u8>>` at `result` as the canonical ABI lays it out. */
  readonly #lowerText = (memory: WebAssembly.Memory, allocate: Realloc, item: number, result: number) => {
    this.#meter.enterHost();
    const [read, text] = [this.#read, this.#read(item >>> 0, false)];
    // A stage that asks for text while it allocates could have the engine move what `text` views.
    this.#read = () => this.#meter.stop("trap");
    const at = text ? allocate(0, 0, 1, text.length) >>> 0 : 0;
    this.#read = read;
    if (text) new Uint8Array(memory.buffer, at, text.length).set(text);
    new Uint32Array(memory.buffer, result >>> 0, 3).set([text ? 1 : 0, at, text?.length ?? 0]);
  };

  call(name: string, json: Uint8Array, deadlineMs: number, read: Read): string {
    const parameters = JSON.parse(decoder.decode(json)) as unknown[];
    this.#read = read;
    try {
      const answer = this.#meter.run(deadlineMs, () => this.#functions[name]?.(...parameters));
      if (name !== "advance") return JSON.stringify(answer ?? null);
      // These two are typed arrays, which JSON would write as objects.
      const proposal = answer as Record<"withdraw" | "restore", Uint32Array>;
      return JSON.stringify({ ...proposal, withdraw: [...proposal.withdraw], restore: [...proposal.restore] });
    } finally {
      this.#read = unreadable;
    }
  }
}
