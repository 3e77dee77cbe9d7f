/**
 * The OpenClaw plugin. Its context engine edits the history at the start of a turn. Within the turn, a result is
 * shortened on its way to the model, and its full text is put back on its way to the transcript.
 */

import { recall } from "../generated/constants.js";
import type { Snapshot } from "../types.js";
import { COMMAND, Carrier } from "./carrier.js";
import { type Block, type Message, Turn, forEngine, forOpenClaw } from "./openclaw-turn.js";

export const ID = "jev-wasm-context";
const DEFAULT_TOKEN_BUDGET = 200_000;
const POINTERS_OFF =
  "jev-wasm leaves repeats whole, because OpenClaw's own pruning may clear the text that a pointer would name. " +
  'Set agents.defaults.contextPruning.mode to "off" to have them shortened.';

interface Context {
  sessionId?: string;
  sessionKey?: string;
}

interface Assembly extends Context {
  sessionId: string;
  messages: Message[];
  prompt?: string;
  model?: string;
  tokenBudget?: number;
  availableTools?: Set<string>;
}

interface Arrival {
  toolCallId: string;
  toolName: string;
  args: unknown;
  isError?: boolean;
  result: { content: Block[] };
}

/** The part of OpenClaw's plugin API that is used. */
export interface OpenClaw {
  config?: { agents?: { defaults?: { contextPruning?: { mode?: string } } } };
  logger: { warn(text: string): void };
  on(hook: string, handler: (event: { message: Message }, context: Context) => unknown): void;
  registerContextEngine(id: string, make: () => object): void;
  registerAgentToolResultMiddleware(handler: (event: Arrival, context: Context) => unknown, options: object): void;
  registerTool(make: (context: Context) => object | null, options: object): void;
  registerCommand(command: object): void;
}

type Request = Omit<Snapshot<Message>, "messages">;

interface State {
  /** By whether OpenClaw prunes. */
  carriers: Map<boolean, Carrier>;
  /** All three by session key, which is what every hook is given. */
  turns: Map<string | undefined, { request: Request; turn: Turn }>;
  /** Prompts that were written before their turn was assembled. */
  prompts: Map<string | undefined, Message>;
  /** The full text of results that are yet to be written, with the call's id after the key. */
  originals: Map<string, Block[]>;
}

/** OpenClaw loads a plugin several times in one process, and calls the hooks of one copy and the engine of another. */
const { carriers, turns, prompts, originals } = ((globalThis as Record<symbol, State | undefined>)[Symbol.for(ID)] ??= {
  carriers: new Map(),
  turns: new Map(),
  prompts: new Map(),
  originals: new Map(),
} as State);

/** `compact` is OpenClaw's own compaction, which reads the transcript. */
export function register(api: OpenClaw, compact: (parameters: unknown) => Promise<unknown>): void {
  const prunes = api.config?.agents?.defaults?.contextPruning?.mode === "cache-ttl";
  const warn = (text: string) => api.logger.warn(text);

  function carrier(): Carrier {
    if (!carriers.has(prunes)) {
      if (prunes) warn(POINTERS_OFF);
      carriers.set(prunes, new Carrier("openclaw", prunes ? { settings: { dedup: { policy: "receipts" } } } : {}));
    }
    return carriers.get(prunes)!;
  }

  async function assemble({ sessionId, sessionKey, messages, prompt, model, tokenBudget, availableTools }: Assembly) {
    const written = prompts.get(sessionKey);
    const asked = written ?? (prompt === undefined ? undefined : { role: "user", content: prompt });
    const isHeld = messages.some(({ role, timestamp }) => written && role === "user" && timestamp === written.timestamp);
    const added = asked && !isHeld ? [asked] : [];
    const turn = new Turn([...messages, ...added], tokenBudget ?? DEFAULT_TOKEN_BUDGET);
    const request: Request = { format: "pi", session: sessionId, model, tools: [...(availableTools ?? [])] };
    turns.set(sessionKey, { request, turn });
    prompts.delete(sessionKey);

    const result = await carrier().send(() => ({ ...request, messages: turn.messages }), warn);
    return {
      messages: result?.messages.slice(0, result.messages.length - added.length).map(forOpenClaw) ?? messages,
      // As OpenClaw's own engine, which leaves the estimate to the runtime.
      estimatedTokens: 0,
      systemPromptAddition: result?.system_append,
    };
  }

  async function shorten({ toolCallId, toolName, args, isError = false, result }: Arrival, { sessionKey }: Context) {
    const open = turns.get(sessionKey);
    const message = { role: "toolResult", toolCallId, content: result.content, isError };
    const messages = open?.turn.has(toolCallId) ? await open.turn.upTo(message) : undefined;
    const call = { role: "assistant", content: [{ type: "toolCall", name: toolName, arguments: args }] };
    const snapshot: Snapshot<Message> =
      open && messages
        ? { ...open.request, may_edit: "arrivals", partial: !open.turn.isLast(toolCallId), messages }
        : // It goes whole, but not past a stage that redacts.
          { format: "pi", session: ID, may_edit: "nothing", partial: true, compaction: true, messages: [call, forEngine(message)] };
    const content = (await carrier().send(() => snapshot, warn))?.messages.at(-1)?.content;
    if (!content || content === result.content) return undefined;
    originals.set(`${sessionKey} ${toolCallId}`, result.content);
    return { result: { ...result, content } };
  }

  api.registerContextEngine(ID, () => ({
    info: {
      id: ID,
      name: "jev-wasm",
      ownsCompaction: false,
      transcriptSemantics: {
        currentTurnFence: "before-current-turn-entry-v1",
        turnAdvancementIdempotency: "atomic-idempotent-v1",
      },
    },
    assemble,
    compact,
    // The transcript is OpenClaw's, so there is nothing to store.
    ingest: async () => ({ ingested: false }),
    commitTurn: async () => ({ status: "committed" }),
  }));
  api.registerAgentToolResultMiddleware(shorten, { runtimes: ["openclaw"] });

  api.on("tool_result_persist", ({ message }, { sessionKey }) => {
    const key = `${sessionKey} ${message.toolCallId}`;
    const content = originals.get(key);
    originals.delete(key);
    return content && { message: { ...message, content } };
  });
  api.on("before_message_write", ({ message }, { sessionKey }) => {
    const open = turns.get(sessionKey);
    open?.turn.written(message);
    if (open && message.usage) {
      const { input, output, cacheRead: read, cacheWrite: write } = message.usage;
      carrier().bill(open.request.session, { input, output, cache: { read, write } });
    }
    if (message.role === "user") prompts.set(sessionKey, message);
    else prompts.delete(sessionKey);
  });
  // After a compaction the turn no longer holds what was collected.
  for (const hook of ["agent_end", "before_compaction"]) api.on(hook, (_, { sessionKey }) => void turns.delete(sessionKey));

  const recallTool = (session: string) => ({
    name: recall.name,
    label: "Recall",
    description: recall.description,
    parameters: recall.schema,
    // Behind the tool search its answer would come under another name, and could be cut again.
    catalogMode: "direct-only",
    async execute(_id: string, input: unknown) {
      return { content: [{ type: "text", text: await carrier().recall(session, input) }], details: {} };
    },
  });
  const offer = ({ sessionId }: Context) => (sessionId && carrier().offersRecallNow(sessionId) ? recallTool(sessionId) : null);
  api.registerTool(offer, { name: recall.name });
  api.registerCommand({
    ...COMMAND,
    acceptsArgs: true,
    requireAuth: true,
    handler: async ({ sessionId = "", args = "" }) => ({ text: await carrier().command(sessionId, args) }),
  });
}
