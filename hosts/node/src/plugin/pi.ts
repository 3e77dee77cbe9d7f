/** The Pi extension. Pi summarises the unedited history without asking, so no compaction comes here. */

import { recall } from "../generated/constants.js";
import type { Snapshot } from "../types.js";
import { type PiEvents, capturePi } from "./capture.js";
import { COMMAND, Carrier, isNearLimit } from "./carrier.js";

const DEFAULT_RESERVE_TOKENS = 16384;

interface Message {
  role: string;
  /** Of a system message. Pi renders them in order, after its content. */
  sections?: Record<string, string | null>;
}

interface Context {
  hasUI: boolean;
  ui: { notify(text: string, level: "info" | "warning"): void };
  model?: { id: string };
  sessionManager: { getSessionId(): string; buildSessionProjection(): { messages: Message[] } };
  getContextUsage(): { tokens: number | null; contextWindow: number } | undefined;
}

/** The part of Pi's `ExtensionAPI` that is used. */
export interface Pi {
  on(event: string, handler: (event: { messages: Message[] }, context: Context) => unknown): unknown;
  registerCommand(name: string, command: object): void;
  registerTool(tool: object): void;
  getActiveTools(): string[];
  getSettings?(): { compaction?: { enabled?: boolean; reserveTokens?: number } };
}

function show(context: Context, text: string, level: "info" | "warning"): void {
  if (context.hasUI) context.ui.notify(text, level);
  else console.error(text);
}

function withAppended(messages: Message[], text: string): Message[] {
  const [first, ...rest] = messages;
  if (first?.role !== "system") return messages;
  return [{ ...first, sections: { ...first.sections, "jev-wasm": text } }, ...rest];
}

export function extension(pi: Pi & PiEvents): void {
  const carrier = new Carrier("pi");
  capturePi(pi, carrier.memory);
  let systemAppend: string | undefined;

  function snapshot(context: Context, messages: Message[]): Snapshot<Message> {
    const usage = context.getContextUsage();
    const { enabled = true, reserveTokens = DEFAULT_RESERVE_TOKENS } = pi.getSettings?.().compaction ?? {};
    return {
      format: "pi",
      session: context.sessionManager.getSessionId(),
      model: context.model?.id,
      tools: pi.getActiveTools(),
      near_limit: enabled && isNearLimit(usage?.tokens ?? 0, (usage?.contextWindow ?? 0) - reserveTokens),
      messages,
    };
  }
  const history = (context: Context) => () => {
    const { messages } = context.sessionManager.buildSessionProjection();
    return snapshot(context, messages.filter(({ role }) => role !== "system"));
  };

  pi.on("context", async (event, context) => {
    const result = await carrier.send(() => snapshot(context, event.messages), (text) => show(context, text, "warning"));
    systemAppend = result?.system_append;
    return result && { messages: result.messages };
  });
  pi.on("context_with_system", (event) =>
    systemAppend === undefined ? undefined : { messages: withAppended(event.messages, systemAppend) },
  );

  pi.registerCommand(COMMAND.name, {
    description: COMMAND.description,
    async handler(text: string, context: Context) {
      show(context, await carrier.command(context.sessionManager.getSessionId(), text, history(context)), "info");
    },
  });

  pi.registerTool({
    name: recall.name,
    label: "Recall",
    description: recall.description,
    parameters: recall.schema,
    async execute(_id: string, input: unknown, _signal: unknown, _update: unknown, context: Context) {
      const text = await carrier.recall(context.sessionManager.getSessionId(), input, history(context));
      return { content: [{ type: "text", text }], details: {} };
    },
  });
}
