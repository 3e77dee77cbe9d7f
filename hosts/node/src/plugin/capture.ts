/** Each harness's events, as memory takes them. */

import { attempt } from "./carrier.js";
import type { Memory, Place } from "./memory.js";

interface Block {
  type: string;
  text?: string;
  synthetic?: boolean;
  ignored?: boolean;
}

function prose(blocks: string | Block[]): string {
  if (typeof blocks === "string") return blocks;
  const spoken = blocks.filter(({ type, synthetic, ignored }) => type === "text" && !synthetic && !ignored);
  return spoken.map(({ text }) => text).join("\n");
}

/** A throw would fail OpenCode's turn, and a value would be taken for a change. */
function quietly<Args extends unknown[]>(handler: (...args: Args) => unknown): (...args: Args) => Promise<void> {
  return async (...args) => void (await attempt(() => handler(...args)));
}

interface PiContext {
  cwd: string;
  sessionManager: { getSessionId(): string; getSessionFile(): string | undefined };
}

/** Each has only the fields of its own kind. */
interface PiEvent {
  prompt: string;
  toolName: string;
  input: unknown;
  content: Block[];
  messages: { role: string; content: string | Block[] }[];
}

export interface PiEvents {
  on(event: "before_agent_start" | "tool_result" | "agent_end", handler: (event: PiEvent, context: PiContext) => unknown): unknown;
}

function inPi({ cwd, sessionManager }: PiContext): Place {
  return { session: sessionManager.getSessionId(), cwd, transcript: sessionManager.getSessionFile() };
}

function lastReply({ messages }: PiEvent): string {
  return prose(messages.findLast(({ role }) => role === "assistant")?.content ?? "");
}

export function capturePi(pi: PiEvents, memory: Memory): void {
  pi.on("before_agent_start", quietly((event, context) => memory.prompt(inPi(context), event.prompt)));
  pi.on("tool_result", quietly((event, context) => memory.tool(inPi(context), event.toolName, event.input, event.content)));
  pi.on("agent_end", quietly((event, context) => memory.reply(inPi(context), lastReply(event))));
}

interface InSession {
  sessionID: string;
}

/** Hooks for OpenCode V1. */
export function captureV1(cwd: string | undefined, memory: Memory): object {
  const at = ({ sessionID }: InSession): Place => ({ session: sessionID, cwd });
  return {
    "chat.message": quietly((input: InSession, { parts }: { parts: Block[] }) => memory.prompt(at(input), prose(parts))),
    "tool.execute.before": quietly(({ tool }: { tool: string }, { args }: { args: unknown }) => memory.call(tool, args)),
    // A result from MCP has `content`.
    "tool.execute.after": quietly((input: InSession & { tool: string; args: unknown }, result: { output?: string; content?: unknown }) =>
      memory.tool(at(input), input.tool, input.args, result.output ?? result.content),
    ),
    "experimental.text.complete": quietly((input: InSession, { text }: { text: string }) => memory.reply(at(input), text)),
  };
}

interface V2Call extends InSession {
  tool: string;
  input: unknown;
  result?: { content?: unknown; output?: unknown };
  error?: { message?: string };
}

export interface V2Events {
  location?: { directory: string };
  session: { hook(name: "prompt", handler: (event: InSession & { prompt: { text: string } }) => unknown): Promise<unknown> };
  tool: { hook(name: "execute.before" | "execute.after", handler: (call: V2Call) => unknown): Promise<unknown> };
  event: { subscribe(): AsyncIterable<{ type: string; data: InSession & { text: string } }> };
}

export async function captureV2(context: V2Events, memory: Memory): Promise<void> {
  const at = ({ sessionID }: InSession): Place => ({ session: sessionID, cwd: context.location?.directory });
  // One service may run several projects, and its events are not told apart by folder.
  const ours = new Set<string>();
  async function captureReplies() {
    for await (const { type, data } of context.event.subscribe()) {
      if (type === "session.text.ended" && ours.has(data.sessionID)) memory.reply(at(data), data.text);
    }
  }
  await context.session.hook(
    "prompt",
    quietly((event) => {
      memory.prompt(at(event), event.prompt.text);
      if (!memory.captures) return;
      if (ours.size === 0) void attempt(captureReplies);
      ours.add(event.sessionID);
    }),
  );
  await context.tool.hook("execute.before", quietly((call) => memory.call(call.tool, call.input)));
  await context.tool.hook(
    "execute.after",
    quietly((call) => memory.tool(at(call), call.tool, call.input, call.result?.content ?? call.result?.output ?? call.error?.message)),
  );
}
