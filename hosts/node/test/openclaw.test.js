// The orders of events that OpenClaw's gateway and its parallel calls bring about.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import plugin from "../dist/openclaw.js";
import { FILE, newHome, read } from "./helpers.js";

const home = newHome();
const isPointer = ({ content }) => content[0].text.startsWith("[jev: ");

function inOpenClaw(name, config) {
  const [hooks, transcript, warnings, context] = [{}, [], [], { sessionId: name, sessionKey: name }];
  plugin.register({
    config,
    logger: { warn: (text) => warnings.push(text) },
    on: (hook, handler) => (hooks[hook] = handler),
    registerContextEngine: (_, make) => (hooks.engine = make()),
    registerAgentToolResultMiddleware: (handler) => (hooks.result = handler),
    registerTool() {},
    registerCommand: (command) => (hooks.command = command),
  });
  function write(given) {
    const message = (given.toolCallId && hooks.tool_result_persist({ message: given }, context)?.message) || given;
    hooks.before_message_write({ message }, context);
    transcript.push(message);
  }
  async function finish([, message]) {
    const { toolCallId, content } = message;
    const event = { toolCallId, toolName: "read", args: {}, result: { content } };
    return { ...message, ...(toolCallId === "blocked" ? undefined : (await hooks.result(event, context))?.result) };
  }
  return {
    transcript,
    warnings,
    prune: async () => (await hooks.command.handler(context)).text,
    /** Returns the earlier results as they are sent. */
    async prompt(content) {
      const [messages, message] = [transcript.slice(), { role: "user", content, timestamp: transcript.length }];
      write(message);
      const assembled = await hooks.engine.assemble({ ...context, messages, prompt: `[Today] ${content}` });
      hooks.before_message_write({ message }, context);
      return assembled.messages.filter(({ role }) => role === "toolResult");
    },
    /** One reply with these calls, which finish last to first. A blocked one never reaches the middleware. */
    async reads(...ids) {
      const pairs = ids.map((id) => read(id, id === "blocked" ? "Denied." : FILE, `${id}.js`));
      write({ role: "assistant", content: pairs.flatMap(([call]) => call.content) });
      const sent = (await Promise.all(pairs.toReversed().map(finish))).toReversed();
      sent.forEach(write);
      return sent;
    },
  };
}

test("the next turn sends what this one sent, and the transcript stays whole", async () => {
  const openclaw = inOpenClaw("parallel");
  await openclaw.prompt("Look.");
  const sent = [...(await openclaw.reads("a", "b")), ...(await openclaw.reads("blocked", "c")), ...(await openclaw.reads("d"))];
  assert.deepEqual(sent.map(isPointer), [false, true, false, false, true]);
  assert.doesNotMatch(JSON.stringify(openclaw.transcript), /\[jev: /);
  assert.deepEqual(await openclaw.prompt("Again."), sent);
  assert.match(await openclaw.prune(), /dedup: saved [\d.]+ kB/);
  assert.equal(readFileSync(join(home, "receipts/v2.jsonl"), "utf8").match(/"requests":1/g).length, 4);
});

test("no pointer is made while OpenClaw may clear its target", async () => {
  const openclaw = inOpenClaw("pruned", { agents: { defaults: { contextPruning: { mode: "cache-ttl" } } } });
  await openclaw.prompt("Look again.");
  assert.deepEqual((await openclaw.reads("a", "b")).map(isPointer), [false, false]);
  assert.match(openclaw.warnings[0], /contextPruning/);
});
