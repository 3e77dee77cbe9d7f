import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

export const ROGUE = fileURLToPath(new URL("../../../tests/fixtures/rogue.wasm", import.meta.url));
export const FILE = Array.from({ length: 60 }, (_, line) => `const shelf${line} = count * ${line} + OFFSET;`).join("\n");

const scratch = mkdtempSync(join(tmpdir(), "jev-test-"));
process.on("exit", () => rmSync(scratch, { recursive: true, force: true }));

/** Makes an empty folder the home of the buses that are made next. */
export function newHome() {
  return (process.env.JEV_WASM_HOME = mkdtempSync(join(scratch, "home-")));
}

/** A call and its result, in Pi's format. */
export function read(id, text = FILE, path = "shelves.js") {
  return [
    { role: "assistant", content: [{ type: "toolCall", id, name: "read", arguments: { path } }] },
    { role: "toolResult", toolCallId: id, content: [{ type: "text", text }], isError: false },
  ];
}

/** Its last message repeats its third. */
export function rereading() {
  const again = { role: "user", content: "Look again." };
  return { format: "pi", session: "one", messages: [{ role: "user", content: "Look." }, ...read("a"), again, ...read("b")] };
}

export const lastText = ({ messages }) => messages.at(-1).content[0].text;
