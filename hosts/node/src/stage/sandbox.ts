/** A loaded stage, and one conversation's running copy of it. The engine calls both. */

import type { Bundle, CoreModule } from "./bundle.js";
import { Meter } from "./meter.js";
import { link } from "./wasi.js";

type Realloc = (old: number, oldSize: number, align: number, size: number) => number;

/** One of the contract's functions, as the transpiler's bindings.rs finds it. */
interface Export {
  core: (...parameters: number[]) => number;
  memory: WebAssembly.Memory;
  allocate: Realloc;
  release: ((answer: number) => void) | undefined;
  isUtf16: boolean;
  enter: () => void;
  /** While this is false, a call to the host traps. */
  state: { mayLeave: boolean };
}

type Interface = Record<string, (() => Export) | undefined>;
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

/** Has the engine read the answer, and gives what is wrong with it. */
type Lift = (memory: Uint8Array, answer: number) => "output" | "trap" | undefined;

const unreadable: Read = () => undefined;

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

  find(name: string): Export | undefined {
    return this.#functions[name]?.();
  }

  /** `transcript.text`, which writes its `option<list<u8>>` at `result` as the canonical ABI lays it out. */
  readonly #lowerText = (memory: WebAssembly.Memory, allocate: Realloc, item: number, result: number) => {
    this.#meter.enterHost();
    const read = this.#read;
    const text = read(item >>> 0, false);
    // A stage that asks for text while it allocates could have the engine move what `text` views.
    this.#read = this.#refuse;
    const at = text ? allocate(0, 0, 1, text.length) >>> 0 : 0;
    this.#read = read;
    const { buffer } = memory;
    if (text) new Uint8Array(buffer, at, text.length).set(text);
    new Uint32Array(buffer, result >>> 0, 3).set([text ? 1 : 0, at, text?.length ?? 0]);
  };

  readonly #refuse: Read = () => this.#meter.stop("trap");

  /** `image`, `blocks` and `words` are as in the engine's `Image`. */
  call(callee: Export, image: Uint8Array, blocks: Uint32Array, words: number, deadlineMs: number, read: Read, lift: Lift): void {
    try {
      this.#meter.run(deadlineMs, () => {
        callee.enter();
        callee.state.mayLeave = false;
        const parameters = copyIn(callee, image, blocks, words);
        callee.state.mayLeave = true;
        this.#read = read;
        const answer = callee.core(...parameters);
        const problem = lift(new Uint8Array(callee.memory.buffer), answer);
        if (problem) this.#meter.stop(problem);
        callee.state.mayLeave = false;
        callee.release?.(answer);
      });
    } finally {
      this.#read = unreadable;
    }
  }
}

/** Returns the core function's parameters. */
function copyIn({ memory, allocate }: Export, image: Uint8Array, blocks: Uint32Array, words: number): number[] {
  const pointers = new DataView(image.buffer, image.byteOffset);
  let bytes = new Uint8Array(memory.buffer);
  for (let block = 0; block < blocks.length; block += 4) {
    const start = blocks[block]!;
    const size = blocks[block + 1]!;
    const align = blocks[block + 2]!;
    const at = allocate(0, 0, align, size) >>> 0;
    if (at % align !== 0) throw new RangeError("the stage's allocation is not aligned");
    // Growing the memory empties its old views.
    if (bytes.length === 0) bytes = new Uint8Array(memory.buffer);
    bytes.set(image.subarray(start, start + size), at);
    pointers.setUint32(blocks[block + 3]!, at, true);
  }
  const parameters = [];
  for (let word = 0; word < words; word++) parameters.push(pointers.getInt32(4 * word, true));
  return parameters;
}
