/** What the plugins share: a bus that never throws into its harness. */

import { EngineBus, type Pressure, type Standing, type Step } from "../engine.js";
import type { Options, Result, Snapshot } from "../types.js";
import { Memory } from "./memory.js";

export const COMMAND = { name: "prune", description: "Show what jev-wasm saves, approve more, or set its profile" };

/** The share of the size at which a harness compacts that counts as about to. */
const NEAR_LIMIT = 0.95;

export type Show = (text: string) => unknown;
/** A conversation's stored history, for when none of its requests is in memory. */
type History = () => Snapshot | Promise<Snapshot>;

/** As OpenCode counts them: `input` is without the cache's, and `output` without `reasoning`. */
export interface Tokens {
  input: number;
  output: number;
  reasoning?: number;
  cache: { read: number; write: number; hour?: number | undefined };
}

export function isNearLimit(tokens: number, compactsAt: number): boolean {
  return compactsAt > 0 && tokens >= compactsAt * NEAR_LIMIT;
}

function explain(error: unknown): string {
  return `jev-wasm: ${error instanceof Error ? error.message : String(error)}`;
}

/** For what is not worth a turn, such as a notice that the harness could not show. */
export async function attempt<T>(action: () => T | Promise<T>): Promise<T | undefined> {
  try {
    return await action();
  } catch {
    return undefined;
  }
}

export class Carrier {
  readonly memory: Memory;
  readonly #options: Options;
  #started: EngineBus | undefined;
  readonly #shown = new Set<string>();
  readonly #standing: Standing;
  /** Read once for each session, since the kit no longer runs. */
  readonly #kitReceipts = new Map<string, unknown>();
  /** Sessions whose harness has changed the history since their last request. */
  readonly #outdated = new Set<string>();

  constructor(harness: "pi" | "opencode" | "openclaw", options: Options = {}) {
    this.#options = options;
    this.memory = new Memory(harness, () => this.#bus);
    try {
      this.#standing = this.#bus.join(harness);
    } catch (error) {
      this.#standing = { carries: true, warnings: [explain(error)] };
    }
  }

  get #bus(): EngineBus {
    return (this.#started ??= new EngineBus(this.#options, { isChecked: false }));
  }

  /** Undefined if the request must go out as it came. */
  async send<Message>(
    snapshot: () => Snapshot<Message> | Promise<Snapshot<Message>>,
    warn: Show,
  ): Promise<Result<Message> | undefined> {
    let result, warnings;
    try {
      result = this.#standing.carries ? this.#transform(await this.#withEvidence(await snapshot())) : undefined;
      warnings = result?.warnings ?? [];
    } catch (error) {
      warnings = [`${explain(error)}. The request goes out as it came.`];
    }
    for (const warning of [...this.#standing.warnings, ...this.memory.warnings, ...warnings]) {
      // Not awaited: a harness may hold a notice back until the turn that this hook is part of ends.
      if (!this.#shown.has(warning)) void attempt(() => warn(warning));
      this.#shown.add(warning);
    }
    return result;
  }

  /** What the provider billed for the session's latest request, for `jev-wasm stats`. */
  bill(session: string, tokens: Tokens | undefined): void {
    void attempt(() => {
      if (!tokens) return;
      const { input, output, reasoning = 0, cache } = tokens;
      const usage = { cache_read: cache.read, cache_write: cache.write, cache_write_1h: cache.hour };
      this.#bus.bill(session, { ...usage, input: input + cache.read + cache.write, output: output + reasoning });
    });
  }

  /** Whether the model is to have `jev_recall` in this session. */
  async offersRecall(session: string, history: History): Promise<boolean> {
    const ask = () => this.#bus.offersRecall(session);
    const peekAndAsk = async () => {
      this.#transform({ ...(await history()), peek: true });
      return ask();
    };
    return (await attempt(() => ask() ?? peekAndAsk())) ?? false;
  }

  /** The same for a harness that cannot wait. After a change of profile it is false until the session's next request. */
  offersRecallNow(session: string): boolean {
    try {
      return this.#bus.offersRecall(session) ?? false;
    } catch {
      return false;
    }
  }

  outdate(session: string): void {
    this.#outdated.add(session);
  }

  /** Asks the user what to do in place of a compaction, and returns the step that ends the dialog. */
  async choose(
    session: string,
    history: History,
    pressure: () => Pressure,
    select: (title: string, options: string[]) => Promise<string | undefined>,
  ): Promise<Exclude<Step, { step: "ask" }>> {
    if (!this.#standing.carries || !(await attempt(() => this.#bus.hasChooser))) return { step: "compact" };
    try {
      this.#transform({ ...(await history()), peek: true });
      let step = this.#bus.press(session, pressure());
      while (step.step === "ask") {
        const answer = await select(step.title, step.options);
        step = this.#bus.choose(session, pressure(), answer);
      }
      return step;
    } catch (error) {
      return { step: "pause", text: `${explain(error)}. Nothing was compacted; /compact does that.` };
    }
  }

  command(session: string, text: string, history?: History): Promise<string> {
    return this.#ask(session, history, (bus) => bus.command(session, text));
  }

  recall(session: string, input: unknown, history?: History): Promise<string> {
    return this.#ask(session, history, (bus) => bus.recall(session, input));
  }

  async #withEvidence<Message>(snapshot: Snapshot<Message>): Promise<Snapshot<Message>> {
    if (snapshot.compaction) return snapshot;
    return { ...snapshot, evidence: await this.memory.evidence(snapshot.session, snapshot.messages) };
  }

  #transform<Message>(snapshot: Snapshot<Message>): Result<Message> {
    const { session } = snapshot;
    if (!snapshot.compaction) this.#outdated.delete(session);
    if (!this.#kitReceipts.has(session)) {
      // Set first, so that a folder that cannot be read costs one warning and not every request.
      this.#kitReceipts.set(session, null).set(session, this.#bus.kitReceipts(session));
    }
    return this.#bus.transform({ ...snapshot, kit_receipts: snapshot.kit_receipts ?? this.#kitReceipts.get(session) });
  }

  async #ask(session: string, history: History | undefined, ask: (bus: EngineBus) => string | Promise<string>): Promise<string> {
    try {
      if (history && (!this.#bus.holds(session) || this.#outdated.has(session))) {
        await attempt(async () => this.#transform({ ...(await history()), peek: true }));
      }
      return await ask(this.#bus);
    } catch (error) {
      return explain(error);
    }
  }
}
