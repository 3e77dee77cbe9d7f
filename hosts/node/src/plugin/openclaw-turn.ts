/**
 * One turn of OpenClaw as the engine is to see it.
 *
 * OpenClaw shows a context engine only the history before the turn. The turn's own messages are collected as they are
 * written, so that each result can be shortened before it is first sent, and the next turn finds the same edits.
 */

import { setTimeout as sleep } from "node:timers/promises";

export interface Block {
  type: string;
  id?: string;
  text?: string;
}

export interface Message {
  role: string;
  content?: string | Block[];
  toolCallId?: string;
  timestamp?: number;
  usage?: { input: number; output: number; cacheRead: number; cacheWrite: number };
}

/** How long a result waits for those of the calls before it, which run beside it. A blocked call never brings one. */
const SIBLING_POLLS = 25;
const POLL_MS = 10;

function renamed<T extends object>(holder: T, from: string, to: string): T {
  const { [from]: value, ...rest } = holder as Record<string, unknown>;
  return value === undefined ? holder : ({ ...rest, [to]: value } as T);
}

function withIdsUnder(message: Message, isHidden: boolean): Message {
  const moved = <T extends object>(holder: T, key: string) =>
    isHidden ? renamed(holder, key, "jev_id") : renamed(holder, "jev_id", key);
  if (message.role !== "assistant" || !Array.isArray(message.content)) return moved(message, "toolCallId");
  return { ...message, content: message.content.map((block) => (block.type === "toolCall" ? moved(block, "id") : block)) };
}

/** OpenClaw respells call ids between turns, and adds notes of its own. The engine sees neither, and pairs by order. */
export function forEngine(message: Message): Message {
  return message.role === "custom" ? renamed(message, "content", "jev_content") : withIdsUnder(message, true);
}

export function forOpenClaw(message: Message): Message {
  return message.role === "custom" ? renamed(message, "jev_content", "content") : withIdsUnder(message, false);
}

function callsOf({ content }: Message): (string | undefined)[] {
  return Array.isArray(content) ? content.filter(({ type }) => type === "toolCall").map(({ id }) => id) : [];
}

export class Turn {
  /** Up to the model's latest reply, or to the prompt. */
  readonly #messages: Message[];
  #calls: (string | undefined)[] = [];
  /** Null for one that did not go through the engine in its place, since no later one can then. */
  readonly #results = new Map<string | undefined, Message | null>();
  /** OpenClaw announces the prompt when the turn starts, even if it has written it before. */
  #awaitsPrompt = true;
  readonly #resultLimit: number;

  /** `messages` end in the prompt. */
  constructor(messages: Message[], tokenBudget: number) {
    this.#messages = messages.map(forEngine);
    // In characters. OpenClaw cuts a longer result itself, after we have seen it.
    this.#resultLimit = Math.min(tokenBudget < 100_000 ? 16_000 : 32_000, tokenBudget);
  }

  get messages(): Message[] {
    return this.#messages;
  }

  written(message: Message): void {
    if (message.role !== "user" || !this.#awaitsPrompt) this.#messages.push(forEngine(message));
    this.#awaitsPrompt = false;
    if (message.role !== "assistant") return;
    this.#calls = callsOf(message);
    this.#results.clear();
  }

  /** Whether the model made this call. Otherwise a script did, and gets the result. */
  has(call: string): boolean {
    return this.#calls.includes(call);
  }

  isLast(call: string): boolean {
    return this.#calls.at(-1) === call;
  }

  /** The conversation up to this result. Undefined if that is not what the next turn will show. */
  async upTo(result: Message & { content: Block[] }): Promise<Message[] | undefined> {
    const earlier = this.#calls.slice(0, this.#calls.indexOf(result.toolCallId));
    for (let polls = 0; polls < SIBLING_POLLS && !earlier.every((call) => this.#results.has(call)); polls++) {
      await sleep(POLL_MS);
    }
    const size = result.content.reduce((sum, { text }) => sum + (text?.length ?? 0), 0);
    const results = [...earlier.map((call) => this.#results.get(call)), forEngine(result)];
    const isKnown = size <= this.#resultLimit && results.every(Boolean);
    this.#results.set(result.toolCallId, isKnown ? forEngine(result) : null);
    const reply = this.#messages.findLastIndex(({ role }) => role === "assistant");
    return isKnown ? [...this.#messages.slice(0, reply + 1), ...(results as Message[])] : undefined;
  }
}
