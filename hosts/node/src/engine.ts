/** The bus: notices what changed, calls the engine, and applies its patches. */

import { os, packaged, path } from "./builtin.js";
import { type Post, carry, environment } from "./evaluator.js";
import { errors, kit, limits } from "./generated/constants.js";
import bindEngine from "./generated/engine.js";
import { Home } from "./home.js";
import { Mirror } from "./mirror.js";
import { type EnginePatch, Patches } from "./patch.js";
import { Loader } from "./stage/loader.js";
import type { Bus, Options, Result, Snapshot } from "./types.js";

type Engine = InstanceType<ReturnType<typeof bindEngine>["Engine"]>;

/** What the engine last saw of a conversation, and made of it. It gives an empty object for a new one. */
interface Held {
  mirror?: Mirror;
  patches?: Patches;
}

interface Advanced {
  outcome: Omit<Result, "messages">;
  patches: [number, EnginePatch][];
}

/** A carrier's place in the jev-bus v1 registry. */
export interface Standing {
  carries: boolean;
  warnings: string[];
}

/** How a harness stands that is about to compact. The engine's chooser.rs explains each field. */
export interface Pressure {
  revision: string;
  is_overflow: boolean;
  tokens: number | null;
  window: number;
  reserve: number;
}

export type Step =
  | { step: "ask"; title: string; options: string[] }
  | { step: "compact" }
  | { step: "resume" | "pause"; text: string | null };

type Response = { text: string } | { ticket: number; post: Post };

/** The engine panicked, and its instance is gone. */
class Crash extends Error {}

const encoder = new TextEncoder();
const scratch = new Uint8Array(1 << 16);
let compiled: WebAssembly.Module | undefined;

function toJson(value: unknown, what: string): string {
  try {
    return JSON.stringify(value) ?? "null";
  } catch (cause) {
    const problem = (cause as Error).message.split("\n")[0];
    throw new Error(`${what} cannot be written as JSON (${problem}); pass plain data`, { cause });
  }
}

/** Good until the next call. Most turns bring little, and a new buffer costs them more than filling it. */
function encoded(text: string): Uint8Array {
  const { read, written } = encoder.encodeInto(text, scratch);
  return read === text.length ? scratch.subarray(0, written) : Buffer.from(text);
}

export class EngineBus implements Bus {
  readonly #home = Home.locate();
  readonly #options: string;
  #engine: Engine | undefined;
  #hasCrashed = false;

  /** Unchecked, a bad `config.toml` or stage gives warnings in place of an error. */
  constructor(options: Options, { isChecked }: { isChecked: boolean }) {
    this.#options = toJson(options, "the options of createBus");
    this.#call(() => undefined, isChecked);
  }

  transform<Message>(snapshot: Snapshot<Message>): Result<Message> {
    if (!Array.isArray(snapshot?.messages)) throw new Error('the snapshot\'s "messages" must be a list');
    try {
      return this.#advance(snapshot);
    } catch (error) {
      if (error instanceof Crash) return this.#recover(snapshot);
      throw error;
    }
  }

  async command(session: string, text: string): Promise<string> {
    let answer = this.#call((engine) => engine.command(String(session), String(text ?? ""), environment));
    for (;;) {
      const response = JSON.parse(answer) as Response;
      if ("text" in response) return response.text;
      const { status, body, timedOut } = await carry(response.post);
      answer = this.#call((engine) => engine.resume(response.ticket, status, body, timedOut));
    }
  }

  get hasChooser(): boolean {
    return this.#call((engine) => engine.has_chooser());
  }

  /** The chooser's first step. */
  press(session: string, pressure: Pressure): Step {
    return JSON.parse(this.#call((engine) => engine.press(session, JSON.stringify(pressure)))) as Step;
  }

  choose(session: string, pressure: Pressure, answer: string | undefined): Step {
    return JSON.parse(this.#call((engine) => engine.choose(session, JSON.stringify(pressure), answer))) as Step;
  }

  /** What jev-prune-kit saved for this session in its own folder. */
  kitReceipts(session: string): unknown {
    const folder = new Home(path.join(os().homedir(), kit.folder));
    const profiles = folder.list();
    return JSON.parse(this.#call((engine) => engine.prune_kit_receipts(folder, profiles, session)) ?? "null");
  }

  recall(session: string, input: unknown): string {
    const json = toJson(input, "the input of jev_recall");
    return this.#call((engine) => engine.recall(String(session), json));
  }

  join(harness: string): Standing {
    return JSON.parse(this.#call((engine) => engine.join(Home.locate("JEV_BUS_HOME", "bus"), harness))) as Standing;
  }

  /** Adds the provider's counts to the receipt of the session's latest request. */
  bill(session: string, usage: object): void {
    this.#call((engine) => engine.bill(session, JSON.stringify(usage)));
  }

  memorySettings(): { plugin_capture: boolean; plugin_evidence: boolean } {
    return JSON.parse(this.#call((engine) => engine.memorySettings()));
  }

  /** Undefined until the bus has seen the session's history. */
  offersRecall(session: string): boolean | undefined {
    return this.#call((engine) => engine.offersRecall(session));
  }

  /** Whether the session's latest request is in memory. */
  holds(session: string): boolean {
    return this.#call((engine) => engine.holds(session));
  }

  #advance<Message>({ messages, ...fields }: Snapshot<Message>): Result<Message> {
    const request = toJson(fields, "the snapshot");
    const held: Held = this.#call((engine) => engine.begin(request, Date.now()));
    const positions = (held.mirror ??= new Mirror()).changedPositions(messages);
    const changed = positions.map((at) => toJson(messages[at], `message ${at + 1}`));
    if (changed.reduce((size, json) => size + json.length, 0) > limits.snapshot) throw new Error(errors.tooLarge);
    const bytes = encoded(changed.join("\n"));
    const answer = this.#call((engine) => engine.advance(messages.length, new Uint32Array(positions), bytes));

    const { outcome, patches } = JSON.parse(answer) as Advanced;
    (held.patches ??= new Patches()).update(messages.length, patches);
    held.mirror.update(messages, positions[0] ?? messages.length);
    return { messages: held.patches.apply(messages), ...outcome };
  }

  /** The request goes out with what the ledger can replay in a new engine, or else as it came. */
  #recover<Message>(snapshot: Snapshot<Message>): Result<Message> {
    let result: Result<Message>;
    try {
      result = this.#advance({ ...snapshot, peek: true });
    } catch {
      const stats = { bytes_before: 0, bytes_after: 0, stages: [], saved: {} };
      result = { messages: snapshot.messages.slice(), notes: [], stats };
    }
    const detail = "the engine failed, so this request has no new edits; please report this";
    result.notes.push({ stage: "jev", action: "failed", detail });
    if (!this.#hasCrashed) (result.warnings ??= []).push(`jev-wasm: ${detail}`);
    this.#hasCrashed = true;
    return result;
  }

  #call<T>(use: (engine: Engine) => T, isChecked = false): T {
    try {
      return use((this.#engine ??= this.#start(isChecked)));
    } catch (cause) {
      // The engine throws what the caller got wrong as text.
      if (typeof cause === "string") throw new Error(cause, { cause });
      this.#engine = undefined;
      throw new Crash(`the engine failed (${String(cause)}); please report this`, { cause });
    }
  }

  #start(isChecked: boolean): Engine {
    const bindings = bindEngine();
    bindings.initSync({ module: (compiled ??= new WebAssembly.Module(packaged("engine.wasm"))) });
    return new bindings.Engine(new Loader(this.#home), this.#home, this.#options, isChecked);
  }
}
