/** The OpenCode V2 plugin. */

import { recall } from "../generated/constants.js";
import { type V2Events, captureV2 } from "./capture.js";
import { COMMAND, Carrier, type Tokens, attempt } from "./carrier.js";

/** A notice is stored as a user message with this text, which must be kept from the model. */
const NOTICE = "[jev-wasm showed the user a notice]";

interface Message {
  role: string;
  content: { text?: string }[];
}

interface Request {
  sessionID: string;
  model?: { id: string };
  system: object[];
  tools?: Record<string, unknown>;
  messages: Message[];
}

interface Registry {
  transform(edit: (entries: { add(entry: object): void }) => void): Promise<unknown>;
}

/** The part of OpenCode's plugin context that is used. */
export interface Context {
  session: {
    hook(name: string, handler: (request: Request) => unknown): Promise<unknown>;
    synthetic(message: { sessionID: string; text: string; description: string; resume: boolean }): Promise<unknown>;
  };
  command: Registry;
  tool: Registry;
}

const isNotice = ({ role, content }: Message) => role === "user" && content?.length === 1 && content[0]?.text === NOTICE;

function dropNotices(request: Request): void {
  request.messages = request.messages.filter((message) => !isNotice(message));
}

export async function setup(context: Context & V2Events): Promise<void> {
  const { session, command, tool }: Context = context;
  const carrier = new Carrier("opencode");
  await attempt(() => captureV2(context, carrier.memory));
  const show = (sessionID: string, description: string) =>
    session.synthetic({ sessionID, text: NOTICE, description, resume: false });

  // One service may run several projects, and its events are not told apart by folder.
  const ours = new Set<string>();
  async function billReplies() {
    for await (const { type, data } of context.event.subscribe()) {
      const { sessionID, tokens }: { sessionID: string; tokens?: Tokens } = data ?? {};
      if (type.startsWith("session.step.") && ours.has(sessionID)) carrier.bill(sessionID, tokens);
    }
  }

  const shorten = (compaction: boolean) => async (request: Request) => {
    if (ours.size === 0) void attempt(billReplies);
    ours.add(request.sessionID);
    const result = await carrier.send(
      async () => {
        dropNotices(request);
        const { sessionID, model, tools = {}, messages } = request;
        const project = context.location?.directory;
        const snapshot = { format: "opencode-v2", session: sessionID, model: model?.id, project, compaction, messages } as const;
        if (!(await carrier.offersRecall(sessionID, () => snapshot))) delete tools[recall.name];
        return { ...snapshot, tools: Object.keys(tools) };
      },
      (text) => show(request.sessionID, text),
    );
    if (result) request.messages = result.messages;
    if (result?.system_append) request.system = [...request.system, { type: "text", text: result.system_append }];
  };
  await session.hook("context", shorten(false));
  await session.hook("compaction", shorten(true));
  for (const name of ["title", "generate"]) await session.hook(name, (request) => attempt(() => dropNotices(request)));

  await command.transform((commands) =>
    commands.add({
      ...COMMAND,
      async execute({ sessionID, prompt }: { sessionID: string; prompt?: { text?: string } }) {
        const text = await carrier.command(sessionID, prompt?.text ?? "");
        await attempt(() => show(sessionID, text));
      },
    }),
  );

  await tool.transform((tools) =>
    tools.add({
      name: recall.name,
      description: recall.description,
      input: recall.schema,
      // Otherwise it is missing from the model's list of tools.
      options: { codemode: false },
      execute: async (input: unknown, { sessionID }: { sessionID: string }) => ({
        content: await carrier.recall(sessionID, input),
      }),
    }),
  );
}
