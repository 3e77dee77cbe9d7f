/** Hands a harness's events to `jev-wasm hook`, if `config.toml` asks for that. No method throws. */

import { childProcess } from "../builtin.js";
import type { EngineBus } from "../engine.js";

const CAPTURE_MS = 60_000;
const EVIDENCE_MS = 6000;
const SUBAGENT_TOOLS = ["task", "subagent"];
const MISSING = "memory needs the jev-wasm command, which was not found; put it on PATH, or set JEV_WASM_CLI";

/** Where an event happened. */
export interface Place {
  session: string;
  cwd: string | undefined;
  /** The harness's session file. */
  transcript?: string | undefined;
}

interface Message {
  role?: string;
  info?: { role?: string };
}

function isReply(message: unknown): boolean {
  const { role, info } = (message ?? {}) as Message;
  return (info?.role ?? role) === "assistant";
}

export class Memory {
  /** For the carrier to show with its next request. */
  readonly warnings = new Set<string>();
  readonly #harness: string;
  readonly #bus: () => EngineBus;
  /** By session, until its next request. */
  readonly #prompts = new Map<string, { place: Place; prompt: string }>();
  /** What agents have told subagents, until it arrives there in the user's role. */
  readonly #briefs = new Set<string>();

  constructor(harness: string, bus: () => EngineBus) {
    this.#harness = harness;
    this.#bus = bus;
  }

  get captures(): boolean {
    return this.#bus().memorySettings().plugin_capture;
  }

  /** Before a tool runs. */
  call(name: string, input: unknown): void {
    const { prompt } = (input ?? {}) as { prompt?: unknown };
    if (SUBAGENT_TOOLS.includes(name) && typeof prompt === "string" && prompt.trim()) this.#briefs.add(prompt.trim());
  }

  /** Like the next two, it does not wait. */
  prompt(place: Place, prompt: string): void {
    for (const brief of this.#briefs) {
      if (prompt.includes(brief)) return void this.#briefs.delete(brief);
    }
    this.#prompts.set(place.session, { place, prompt });
    void this.#hook("prompt", place, { prompt });
  }

  tool(place: Place, name: string, input: unknown, result: unknown): void {
    void this.#hook("tool", place, { tool_name: name, tool_input: input, tool_response: result });
  }

  reply(place: Place, text: unknown): void {
    void this.#hook("reply", place, { last_assistant_message: text });
  }

  /** For a conversation's first request. The engine's ledger carries it from then on. */
  async evidence(session: string, messages: readonly unknown[]): Promise<string | undefined> {
    const asked = this.#prompts.get(session);
    this.#prompts.delete(session);
    if (!asked || messages.some(isReply)) return undefined;
    return (await this.#hook("evidence", asked.place, { prompt: asked.prompt })).context;
  }

  async #hook(event: string, { session, cwd, transcript }: Place, fields: object): Promise<{ context?: string }> {
    try {
      const settings = this.#bus().memorySettings();
      if (!(event === "evidence" ? settings.plugin_evidence : settings.plugin_capture)) return {};
      const payload = JSON.stringify({ session_id: session, cwd, transcript_path: transcript, ...fields });
      return JSON.parse(await this.#run(event, payload)) as { context?: string };
    } catch (error) {
      const isMissing = (error as NodeJS.ErrnoException).code === "ENOENT";
      this.warnings.add(`jev-wasm: ${isMissing ? MISSING : "memory did not answer, so the turn goes on without it"}`);
      return {};
    }
  }

  #run(event: string, payload: string): Promise<string> {
    const program = process.env["JEV_WASM_CLI"] || "jev-wasm";
    const options = { timeout: event === "evidence" ? EVIDENCE_MS : CAPTURE_MS, windowsHide: true };
    return new Promise((resolve, reject) => {
      const words = ["hook", "--harness", this.#harness, "--event", event];
      const { stdin } = childProcess().execFile(program, words, options, (error, stdout, stderr) => {
        if (error) return reject(error);
        if (stderr) this.warnings.add(stderr.trim());
        resolve(stdout);
      });
      // The callback reports a command that did not start, or ended early.
      stdin?.on("error", () => {}).end(payload);
    });
  }
}
