// OpenClaw's events, in the shape that `jev-wasm hook` reads. Written by `jev-wasm install`.
import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";

const { command, timeout } = JSON.parse(readFileSync(new URL("hook.json", import.meta.url), "utf8"));

/** A tool's context does not name the workspace, so it is remembered from the prompt. */
const workspaces = new Map();

/** Resolves to nothing on any failure, so that the turn goes on. */
function hook(name, context, fields) {
  const session = context.sessionId ?? context.sessionKey;
  const cwd = context.workspaceDir ?? workspaces.get(session);
  if (!session || !cwd) return undefined;
  return new Promise((resolve) => {
    const event = JSON.stringify({ hook_event_name: name, session_id: session, cwd, ...fields });
    const [program, ...words] = [...command, "--event", name];
    const child = execFile(program, words, { timeout: timeout * 1000 }, (_, output) => resolve(output));
    child.stdin.on("error", () => {}).end(event);
  })
    .then((output) => JSON.parse(output).hookSpecificOutput?.additionalContext)
    .catch(() => undefined);
}

function textOf(content) {
  if (!Array.isArray(content)) return content;
  return content.flatMap((part) => (part.type === "text" ? [part.text] : [])).join("\n");
}

export default {
  id: "jev-wasm",
  name: "jev-wasm",
  register(api) {
    api.on("before_prompt_build", async (event, context) => {
      workspaces.set(context.sessionId ?? context.sessionKey, context.workspaceDir);
      const evidence = await hook("UserPromptSubmit", context, { prompt: event.currentUserMessage ?? event.prompt });
      return evidence ? { prependContext: evidence } : undefined;
    });
    api.on("after_tool_call", async (event, context) => {
      const result = event.error ?? textOf(event.result?.content) ?? event.result;
      await hook("PostToolUse", context, { tool_name: event.toolName, tool_input: event.params, tool_response: result });
    });
    api.on("agent_end", async (event, context) => {
      const reply = event.messages.findLast((message) => message.role === "assistant");
      await hook("Stop", context, { last_assistant_message: textOf(reply?.content) });
      workspaces.delete(context.sessionId ?? context.sessionKey);
    });
  },
};
