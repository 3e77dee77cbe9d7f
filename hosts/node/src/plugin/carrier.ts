/** What the three plugins share: a bus that never throws into its harness. */

import { EngineBus, type Standing } from "../engine.js";
import type { Result, Snapshot } from "../types.js";
import { Memory } from "./memory.js";

export const COMMAND = { name: "prune", description: "Show what jev-wasm saves, or set its profile" };

/** The share of the size at which a harness compacts that counts as about to. */
const NEAR_LIMIT = 0.95;

export type Show = (text: string) => unknown;
/** A conversation's stored history, for when none of its requests is in memory. */
type History = () => Snapshot | Promise<Snapshot>;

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
  #started: EngineBus | undefined;
  readonly #shown = new Set<string>();
  readonly #standing: Standing;

  constructor(harness: "pi" | "opencode") {
    this.memory = new Memory(harness, () => this.#bus);
    try {
      this.#standing = this.#bus.join(harness);
    } catch (error) {
      this.#standing = { carries: true, warnings: [explain(error)] };
    }
  }

  get #bus(): EngineBus {
    return (this.#started ??= new EngineBus({}, { isChecked: false }));
  }

  /** Undefined if the request must go out as it came. */
  async send<Message>(
    snapshot: () => Snapshot<Message> | Promise<Snapshot<Message>>,
    warn: Show,
  ): Promise<Result<Message> | undefined> {
    let result, warnings;
    try {
      result = this.#standing.carries ? this.#bus.transform(await this.#withEvidence(await snapshot())) : undefined;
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

  async #ask(session: string, history: History | undefined, ask: (bus: EngineBus) => string): Promise<string> {
    try {
      if (history && !this.#bus.holds(session)) {
        await attempt(async () => this.#bus.transform({ ...(await history()), peek: true }));
      }
      return ask(this.#bus);
    } catch (error) {
      return explain(error);
    }
  }
}
