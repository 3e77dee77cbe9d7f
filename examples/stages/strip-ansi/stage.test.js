import assert from "node:assert/strict";
import { test } from "node:test";
import { Chat } from "./jev/testing.js";
import * as stage from "./stage.js";

for (const [name, output, sent] of [
  ["colours", "\x1b[1m\x1b[32m✓ 😀 ok\x1b[0m é\x1b(B\x1b[m!", "✓ 😀 ok é!"],
  ["a link", "\x1b]8;;file:///a\x1b\\a.rs\x1b]8;;\x07", "a.rs"],
  ["a byte-order mark", "\ufeffa\x1b[2Kb", "\ufeffab"],
  ["a title that never ends", "\x1b]0;title\nerror\x07", "\x1b]0;title\nerror\x07"],
  ["an escape that is spelled out", "\\x1b[31m [0m", "\\x1b[31m [0m"],
]) {
  test(name, () => assert.equal(new Chat(stage).shell("make", output).send().at(-1), sent));
}
