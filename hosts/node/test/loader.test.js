import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import fs from "node:fs";
import { join } from "node:path";
import { beforeEach, test } from "node:test";
import { createBus } from "../dist/index.js";
import { ROGUE, newHome, rereading } from "./helpers.js";

let home;
beforeEach(() => void (home = newHome()));

/** A copy of the rogue stage, with one string in it changed everywhere. */
function altered(from, to) {
  const file = join(home, "altered.wasm");
  fs.writeFileSync(file, fs.readFileSync(ROGUE, "latin1").replaceAll(from, to), "latin1");
  return file;
}

test("the transpiler is loaded only for a stage that is not in the cache, whole", async (t) => {
  const readFile = t.mock.method(fs, "readFileSync");
  async function transpilesFor(stage) {
    readFile.mock.resetCalls();
    const { stats } = (await createBus({ stages: [stage] })).transform(rereading());
    const source = stage === "dedup" ? new URL("../../../guest/dist/dedup.wasm", import.meta.url) : stage;
    assert.equal(stats.stages[0].sha256, createHash("sha256").update(fs.readFileSync(source)).digest("hex"));
    return readFile.mock.calls.some((call) => String(call.arguments[0]).endsWith("transpiler.wasm"));
  }
  assert.deepEqual([await transpilesFor("dedup"), await transpilesFor(ROGUE), await transpilesFor(ROGUE)], [false, true, false]);

  const cached = join(home, "cache", fs.readdirSync(join(home, "cache"))[0]);
  const bytes = fs.readFileSync(cached);
  bytes[bytes.length >> 1] ^= 1;
  fs.writeFileSync(cached, bytes);
  assert.deepEqual([await transpilesFor(ROGUE), await transpilesFor(ROGUE)], [true, false]);
});

const REFUSED = {
  "a file that is no wasm": [["\0asm", "text"], /this is not a WebAssembly file/],
  "another major version": [["@2.0.0", "@3.0.0"], /was built for jev:bus@3.0.0/],
  "other types": [["frontier", "frontage"], /does not fit jev:bus@2.0.0 \(`advance` of jev:bus\/stage@2.0.0/],
  "a name that could end a string in the bindings": [["cabi_realloc", 'cabi"realloc'], /is not plain/],
};
for (const [name, [change, message]] of Object.entries(REFUSED)) {
  test(`refused: ${name}`, () => assert.rejects(createBus({ stages: [altered(...change)] }), message));
}
