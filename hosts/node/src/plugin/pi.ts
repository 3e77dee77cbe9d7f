/** The Pi extension. Pi summarises the unedited history without asking, so no compaction request comes here. */

import { kit, recall } from "../generated/constants.js";
import type { Snapshot } from "../types.js";
import { type PiEvents, capturePi } from "./capture.js";
import { COMMAND, Carrier, attempt, isNearLimit } from "./carrier.js";

const DEFAULT_RESERVE_TOKENS = 16384;

interface Message {
  role: string;
  /** Of a system message. Pi renders them in order, after its content. */
  sections?: Record<string, string | null>;
  /** Of a reply. */
  usage?: { input: number; output: number; cacheRead: number; cacheWrite: number; cacheWrite1h?: number };
}

interface Entry {
  customType?: string;
  data?: { session?: string; receipts?: unknown };
}

/** Each has only the fields of its own kind. */
interface Event {
  messages: Message[];
  message: Message;
  reason: "manual" | "threshold" | "overflow";
  signal: AbortSignal;
}

interface Context {
  cwd: string;
  hasUI: boolean;
  ui: {
    notify(text: string, level: "info" | "warning"): void;
    select(title: string, options: string[], settings: { signal: AbortSignal }): Promise<string | undefined>;
  };
  model?: { id: string };
  sessionManager: {
    getSessionId(): string;
    getLeafId(): string | null;
    getBranch(): Entry[];
    buildSessionProjection(): { messages: Message[] };
  };
  hasPendingMessages(): boolean;
  abort(): void;
  getContextUsage(): { tokens: number | null; contextWindow: number } | undefined;
}

/** The part of Pi's `ExtensionAPI` that is used. */
export interface Pi {
  on(event: string, handler: (event: Event, context: Context) => unknown): unknown;
  registerCommand(name: string, command: object): void;
  registerTool(tool: object): void;
  getActiveTools(): string[];
  setActiveTools(names: string[]): void;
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

/** What jev-prune-kit saved in the session itself. Its last entry on the branch counts. */
function kitReceipts({ sessionManager }: Context): unknown {
  const data = sessionManager.getBranch().findLast(({ customType }) => customType === kit.schema)?.data;
  return data?.session === sessionManager.getSessionId() ? data.receipts : undefined;
}

export function extension(pi: Pi & PiEvents): void {
  const carrier = new Carrier("pi");
  let systemAppend: string | undefined;

  const compaction = () => ({ enabled: true, reserveTokens: DEFAULT_RESERVE_TOKENS, ...pi.getSettings?.().compaction });

  function snapshot(context: Context, messages: Message[]): Snapshot<Message> {
    const usage = context.getContextUsage();
    const { enabled, reserveTokens } = compaction();
    return {
      format: "pi",
      session: context.sessionManager.getSessionId(),
      model: context.model?.id,
      project: context.cwd,
      tools: pi.getActiveTools(),
      near_limit: enabled && isNearLimit(usage?.tokens ?? 0, (usage?.contextWindow ?? 0) - reserveTokens),
      kit_receipts: kitReceipts(context),
      messages,
    };
  }
  const history = (context: Context) => () => {
    const { messages } = context.sessionManager.buildSessionProjection();
    return snapshot(context, messages.filter(({ role }) => role !== "system"));
  };

  pi.on("before_agent_start", async (_: unknown, context: Context) => {
    await attempt(async () => {
      const [active, session] = [pi.getActiveTools(), context.sessionManager.getSessionId()];
      const offers = await carrier.offersRecall(session, history(context));
      if (offers === active.includes(recall.name)) return;
      pi.setActiveTools(offers ? [...active, recall.name] : active.filter((name) => name !== recall.name));
    });
  });
  capturePi(pi, carrier.memory);

  pi.on("context", async (event, context) => {
    const result = await carrier.send(() => snapshot(context, event.messages), (text) => show(context, text, "warning"));
    systemAppend = result?.system_append;
    return result && { messages: result.messages };
  });
  pi.on("context_with_system", (event) =>
    systemAppend === undefined ? undefined : { messages: withAppended(event.messages, systemAppend) },
  );

  pi.on("message_end", ({ message: { role, usage } }, context) => {
    if (role !== "assistant" || !usage) return;
    const cache = { read: usage.cacheRead, write: usage.cacheWrite, hour: usage.cacheWrite1h };
    carrier.bill(context.sessionManager.getSessionId(), { input: usage.input, output: usage.output, cache });
  });

  for (const event of ["session_compact", "session_tree"]) {
    pi.on(event, (_, context) => carrier.outdate(context.sessionManager.getSessionId()));
  }

  pi.on("session_before_compact", async ({ reason, signal }, context) => {
    if (reason === "manual" || !context.hasUI) return undefined;
    const { sessionManager, ui } = context;
    const pressure = () => ({
      revision: JSON.stringify([sessionManager.getLeafId(), context.model?.id, context.hasPendingMessages()]),
      is_overflow: reason === "overflow",
      tokens: context.getContextUsage()?.tokens ?? null,
      window: context.getContextUsage()?.contextWindow ?? 0,
      reserve: compaction().reserveTokens,
    });
    const select = (title: string, options: string[]) => ui.select(title, options, { signal });
    const last = await carrier.choose(sessionManager.getSessionId(), history(context), pressure, select);
    if (last.step === "compact") return undefined;
    if (last.text) ui.notify(last.text, "info");
    if (last.step === "pause") context.abort();
    return { cancel: true };
  });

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
