// What a scripted session in the real harnesses (tests/live) cannot bring about.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeEach, test } from "node:test";
import plugin from "../dist/index.js";
import { lastText, newHome, read, rereading } from "./helpers.js";

let home;
beforeEach(() => void (home = newHome()));

function inPi({ tokens = 0, notify } = {}) {
  const [handlers, shown] = [{}, []];
  const on = (event, handler) => (handlers[event] = handler);
  plugin({ on, registerCommand() {}, registerTool() {}, getActiveTools: () => ["jev_recall"] });
  const context = {
    hasUI: true,
    ui: { notify: notify ?? ((text) => shown.push(text)) },
    sessionManager: { getSessionId: () => `at ${tokens}`, getBranch: () => [] },
    getContextUsage: () => ({ tokens, contextWindow: 200_000 }),
  };
  context.sessionManager.getSessionFile = () => undefined;
  return { shown, prompt: (prompt) => handlers.before_agent_start({ prompt }, context), send: (messages) => handlers.context({ messages }, context) };
}

test("a history that the engine refuses goes out as it came, with one warning", async () => {
  const pi = inPi();
  assert.deepEqual([await pi.send([7]), await pi.send([7])], [undefined, undefined]);
  assert.deepEqual(pi.shown, ["jev-wasm: message 1 is not a JSON object; remove or correct it. The request goes out as it came."]);
  assert.match(lastText(await pi.send(rereading().messages)), /^\[jev: /);
});

test("a warning that the harness fails to show does not fail the turn", async () => {
  writeFileSync(join(home, "config.toml"), "not toml");
  let attempts = 0;
  const pi = inPi({ notify: () => assert.fail(`attempt ${++attempts}`) });
  const { messages } = rereading();
  assert.deepEqual([await pi.send(messages), attempts], [{ messages }, 1]);
});

const rows = (file, count) => Array.from({ length: count }, (_, row) => `row ${row} of ${file} is plain`).join("\n");

test("old results are cut when Pi is about to compact, though that would not pay before", async () => {
  const messages = [{ role: "user", content: "Look." }, ...read("old", rows("old", 1500), "old.txt")];
  for (let n = 0; n < 30; n++) messages.push({ role: "assistant", content: rows(`reply ${n}`, 200) }, { role: "user", content: "Go on." }, ...read(`c${n}`, "short", `${n}.txt`));
  const isCutAt = async (tokens) => {
    writeFileSync(join(newHome(), "config.toml"), 'profile = "balanced"');
    return (await inPi({ tokens }).send(messages)).messages[2] !== messages[2];
  };
  assert.deepEqual([await isCutAt(100_000), await isCutAt(180_000)], [false, true]);
});

async function shownWith(config) {
  writeFileSync(join(newHome(), "config.toml"), config);
  const pi = inPi();
  for (const content of ["Hello.", "Again."]) {
    await pi.prompt(content);
    assert.deepEqual(await pi.send([{ role: "user", content }]), { messages: [{ role: "user", content }] });
  }
  return pi.shown;
}

test("memory says once that the command is missing, and only to those who opted in", async () => {
  process.env.JEV_WASM_CLI = join(home, "missing");
  assert.deepEqual(await shownWith(""), []);
  assert.deepEqual(await shownWith("[memory]\nplugin_capture = true\nplugin_evidence = true"), [
    "jev-wasm: memory needs the jev-wasm command, which was not found; put it on PATH, or set JEV_WASM_CLI",
  ]);
});

test("a message that nests too deep for the library keeps its request's edits in a plugin", async () => {
  const deep = { role: "user", content: "Plot this.", details: JSON.parse("[".repeat(300) + "]".repeat(300)) };
  const { messages } = await inPi().send([...rereading().messages, deep]);
  assert.match(lastText({ messages: messages.slice(0, -1) }), /^\[jev: /);
});
