import assert from "node:assert/strict";
import { test } from "node:test";
import { Chat } from "./jev/testing.js";
import * as stage from "./stage.js";

test("leaves out a long line", () => {
  const sent = new Chat(stage).shell("make", `café\n${"x".repeat(3000)}\ndone`).send();
  assert.equal(sent.at(-1), "café\n[a very long line was left out]\ndone");
});
