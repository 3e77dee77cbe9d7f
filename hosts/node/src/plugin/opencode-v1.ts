/** The OpenCode V1 plugin. */

import { recall } from "../generated/constants.js";
import type { Snapshot } from "../types.js";
import { captureV1 } from "./capture.js";
import { COMMAND, Carrier, type Tokens, attempt, isNearLimit } from "./carrier.js";

/** The most that OpenCode keeps free for a reply when it decides whether to compact. */
const REPLY_TOKENS = 32_000;

interface Message {
  info: {
    sessionID: string;
    role: string;
    agent?: string;
    model?: { modelID: string };
    tools?: Record<string, boolean>;
    tokens?: Tokens;
  };
  parts: { type: string }[];
}

interface Rule {
  permission: string;
  pattern: string;
  action: string;
}

type Reply<T> = Promise<{ data?: T }>;
type AtSession = { path: { id: string } };

/** The part of OpenCode's client that is used. */
export interface Client {
  app: { agents(): Reply<{ name: string; permission: Rule[] }[]> };
  session: {
    get(request: AtSession): Reply<{ permission?: Rule[] }>;
    messages(request: AtSession): Reply<Message[]>;
    prompt(request: AtSession & { body: object }): Reply<unknown>;
  };
  tui: { showToast(request: { body: object }): Reply<unknown> };
}

interface Model {
  id: string;
  limit: { context: number; input?: number; output: number };
}

function matchesRecall({ permission }: Rule): boolean {
  const source = permission.replace(/[^\w*?]/g, "\\$&").replaceAll("*", ".*").replaceAll("?", ".");
  return new RegExp(`^${source}$`).test(recall.name);
}

/** The hook is not told the request's tools, so this reads the rules that OpenCode chooses them by. */
async function allowsRecall(client: Client, { sessionID, agent, tools }: Message["info"]): Promise<boolean> {
  const [agents, session] = await Promise.all([client.app.agents(), client.session.get({ path: { id: sessionID } })]);
  const agentRules = agents.data?.find(({ name }) => name === agent)?.permission;
  if (!agentRules || tools?.[recall.name] === false) return false;
  const rule = [...agentRules, ...(session.data?.permission ?? [])].findLast(matchesRecall);
  return !(rule?.pattern === "*" && rule.action === "deny");
}

function usedTokens(messages: Message[]): number {
  const tokens = messages.findLast(({ info }) => info.tokens?.output)?.info.tokens;
  return tokens ? tokens.input + tokens.output + tokens.cache.read + tokens.cache.write : 0;
}

export async function server({ client, directory }: { client: Client; directory?: string }): Promise<object> {
  const carrier = new Carrier("opencode");
  const compacting = new Set<string>();
  const compactsAt = new Map<string | undefined, number>();
  const systemAppends = new Map<string | undefined, string>();

  async function snapshot(session: string, messages: Message[]): Promise<Snapshot<Message>> {
    const user = messages.findLast(({ info }) => info.role === "user")?.info;
    const model = user?.model?.modelID;
    const compaction = compacting.delete(session);
    const hasRecall = !compaction && user && (await attempt(() => allowsRecall(client, user)));
    const near_limit = isNearLimit(usedTokens(messages), compactsAt.get(model) ?? 0);
    return { format: "opencode", session, model, project: directory, tools: hasRecall ? [recall.name] : [], compaction, near_limit, messages };
  }
  const history = (id: string) => async () => {
    const all = (await client.session.messages({ path: { id } })).data ?? [];
    const start = all.findLastIndex(({ parts }) => parts.some(({ type }) => type === "compaction"));
    return snapshot(id, all.slice(Math.max(start, 0)));
  };
  function warn(message: string) {
    // `opencode run` shows no toasts.
    if (process.argv.includes("run")) return console.error(message);
    return client.tui.showToast({ body: { message, variant: "warning", duration: 15_000 } });
  }

  return {
    ...captureV1(directory, carrier.memory),

    async event({ event }: { event: { properties?: { part?: { type: string; sessionID: string; tokens?: Tokens } } } }) {
      const part = event?.properties?.part;
      if (part?.type === "step-finish") carrier.bill(part.sessionID, part.tokens);
    },

    async config(config: { command?: Record<string, object> }) {
      (config.command ??= {})[COMMAND.name] = { description: COMMAND.description, template: "$ARGUMENTS" };
    },

    async "experimental.chat.messages.transform"(_: unknown, { messages }: { messages: Message[] }) {
      const session = messages[0]?.info?.sessionID;
      if (session === undefined) return;
      let offers = true;
      const result = await carrier.send(async () => {
        const request = await snapshot(session, messages);
        offers = await carrier.offersRecall(session, () => request);
        return offers ? request : { ...request, tools: [] };
      }, warn);
      // OpenCode chooses this request's tools by that object, and does not store it again.
      const user = messages.findLast(({ info }) => info?.role === "user")?.info;
      if (user && !offers) user.tools = { ...user.tools, [recall.name]: false };
      if (result?.system_append) systemAppends.set(session, result.system_append);
      else systemAppends.delete(session);
      if (!result) return;
      // OpenCode ignores a new array.
      messages.length = 0;
      for (const message of result.messages) messages.push(message);
    },

    async "experimental.chat.system.transform"(input: { sessionID?: string; model?: Model }, output: { system: string[] }) {
      const limit = input.model?.limit;
      if (limit) compactsAt.set(input.model?.id, (limit.input || limit.context) - Math.min(limit.output, REPLY_TOKENS));
      const text = systemAppends.get(input.sessionID);
      if (text) output.system.push(text);
    },

    // Nothing in the message hook marks the summariser's request, but this comes just before it.
    async "experimental.session.compacting"({ sessionID }: { sessionID: string }) {
      compacting.add(sessionID);
      carrier.outdate(sessionID);
    },

    // With nothing to summarise, the message hook names no session and so leaves the mark.
    async "chat.params"({ sessionID, agent }: { sessionID: string; agent: string }) {
      if (agent === "compaction") compacting.delete(sessionID);
    },

    async "command.execute.before"(input: { command: string; sessionID: string; arguments: string }) {
      if (input.command !== COMMAND.name) return;
      const id = input.sessionID;
      const text = await carrier.command(id, input.arguments, history(id));
      if (process.argv.includes("run")) console.error(text);
      // A new message would otherwise move the session to the default agent and model.
      const last = (await attempt(history(id)))?.messages.findLast(({ info }) => info.role === "user")?.info;
      const body = { noReply: true, agent: last?.agent, model: last?.model, parts: [{ type: "text", text, ignored: true }] };
      await attempt(() => client.session.prompt({ path: { id }, body }));
      throw new Error("/prune is done. This error is the only way to keep OpenCode from asking the model.");
    },

    tool: {
      [recall.name]: {
        description: recall.description,
        args: recall.schema.properties,
        execute: (input: unknown, { sessionID }: { sessionID: string }) =>
          carrier.recall(sessionID, input, history(sessionID)),
      },
    },
  };
}
