/** A loaded stage, and one conversation's running copy of it. The engine calls both. */

import type { Bundle, CoreModule } from "./bundle.js";
import { Meter } from "./meter.js";
import { link } from "./wasi.js";

type Interface = Record<string, ((...parameters: unknown[]) => unknown) | undefined>;
type Bindings = (
  charge: (bytes: number) => void,
  decoder: typeof TextDecoder,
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
    this.bindings = new Function("charge", "TextDecoder", bindings) as Bindings;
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
    const transcript = {
      text: (item: number) => this.#read(item, false),
      native: (message: number) => this.#read(message, true),
    };
    const exports = meter.run(deadlineMs, () =>
      stage.bindings((bytes) => meter.lift(bytes), MeteredDecoder)(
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

  call(name: string, json: Uint8Array, deadlineMs: number, read: Read): string {
    const parameters = JSON.parse(decoder.decode(json)) as unknown[];
    this.#read = read;
    try {
      const answer = this.#meter.run(deadlineMs, () => this.#functions[name]?.(...parameters));
      return JSON.stringify(answer ?? null, (_, value: unknown) => (value instanceof Uint32Array ? [...value] : value));
    } finally {
      this.#read = unreadable;
    }
  }
}
