import assert from "node:assert/strict";
import { readFileSync, readdirSync, statSync, symlinkSync, lstatSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeEach, test } from "node:test";
import { createBus } from "../dist/index.js";
import { FILE, lastText, newHome, read, rereading } from "./helpers.js";

let home;
beforeEach(() => void (home = newHome()));

function freeze(value) {
  if (typeof value === "object") Object.values(Object.freeze(value)).forEach(freeze);
  return value;
}

test("the snapshot is left alone, and unchanged messages are shared", async () => {
  const snapshot = freeze(rereading());
  const result = (await createBus()).transform(snapshot);
  assert.match(lastText(result), /^\[jev: /);
  const shared = result.messages.map((message, at) => message === snapshot.messages[at]);
  assert.deepEqual(shared, [true, true, true, true, true, false]);
});

test("changing a result does not change the next one", async () => {
  const [bus, snapshot] = [await createBus(), rereading()];
  const first = bus.transform(snapshot);
  const expected = structuredClone(first.messages);
  first.messages.at(-1).content[0].text = "changed";
  first.messages.at(-1).content.push("more");
  first.messages.shift();
  assert.deepEqual(bus.transform(snapshot).messages, expected);
});

const CHANGES_TO_THE_TARGET = {
  "a string": (message) => (message.content[0].text = FILE.replaceAll("OFFSET", "BORDER")),
  "a shorter array": (message) => message.content.pop(),
  "a removed key": (message) => delete message.content[0].text,
  "a renamed key": (message) => (message.content[0] = { type: "text", other: FILE }),
  "a new toJSON": (message) => Object.defineProperty(message.content, "toJSON", { value: () => [] }),
};
for (const [name, change] of Object.entries(CHANGES_TO_THE_TARGET)) {
  test(`a change in place is noticed: ${name}`, async () => {
    const [bus, snapshot] = [await createBus(), rereading()];
    assert.notEqual(lastText(bus.transform(snapshot)), FILE);
    change(snapshot.messages[2]);
    assert.equal(lastText(bus.transform(snapshot)), FILE);
  });
}

test("a warm turn serialises only what is new", async (t) => {
  const [bus, snapshot] = [await createBus(), rereading()];
  bus.transform(snapshot);
  const messages = [...structuredClone(snapshot.messages), ...read("c", "new", "other.js")];
  const stringify = t.mock.method(JSON, "stringify");
  bus.transform({ ...snapshot, messages });
  const serialised = stringify.mock.calls.map((call) => messages.indexOf(call.arguments[0]));
  assert.deepEqual(serialised.filter((at) => at >= 0), [6, 7]);
});

test("after a change in the middle, the messages behind it still count as seen", async (t) => {
  const [bus, snapshot] = [await createBus(), rereading()];
  bus.transform(snapshot);
  snapshot.messages[1].added = { list: [1, null] };
  const expected = bus.transform(snapshot).messages;
  const stringify = t.mock.method(JSON, "stringify");
  assert.deepEqual(bus.transform(snapshot).messages, expected);
  assert.ok(!stringify.mock.calls.some((call) => snapshot.messages.includes(call.arguments[0])));
});

test("a key named __proto__ stays in a shortened message", async () => {
  const snapshot = rereading();
  snapshot.messages.push({ ...snapshot.messages.pop(), ...JSON.parse('{"__proto__": {"own": 1}}') });
  const result = (await createBus()).transform(snapshot);
  assert.notEqual(lastText(result), FILE);
  assert.match(JSON.stringify(result.messages.at(-1)), /"__proto__":\{"own":1\}/);
});

test("a rewind drops the patches of the messages that went", async () => {
  const [bus, snapshot] = [await createBus(), rereading()];
  bus.transform(snapshot);
  const short = snapshot.messages.slice(0, 3);
  assert.deepEqual(bus.transform({ ...snapshot, messages: short }).messages, short);
  const other = [...snapshot.messages.slice(0, 4), ...read("b", "something else")];
  assert.deepEqual(bus.transform({ ...snapshot, messages: other }).messages, other);
});

test("values that JSON lacks stay in a shortened message", async () => {
  const snapshot = rereading();
  const extra = { at: new Date(5), missing: undefined, bytes: Uint8Array.of(1, 2) };
  Object.assign(snapshot.messages.at(-1), extra);
  const result = (await createBus()).transform(snapshot);
  assert.notEqual(lastText(result), FILE);
  for (const [key, value] of Object.entries(extra)) assert.equal(result.messages.at(-1)[key], value);
});

test("a bad snapshot gets one line, and the conversation goes on", async () => {
  const [bus, snapshot] = [await createBus(), rereading()];
  const expected = bus.transform(snapshot).messages;
  const circular = { role: "user" };
  circular.content = circular;
  const plus = (message) => ({ ...snapshot, messages: [...snapshot.messages, message] });
  const cases = [
    [undefined, /^the snapshot's "messages" must be a list$/],
    [{ ...snapshot, format: "yaml" }, /yaml/],
    [{ ...snapshot, session: 7 }, /"session" must be a string/],
    [plus(undefined), /^message 7 is not a JSON object/],
    [plus(circular), /^message 7 cannot be written as JSON \(.*\); pass plain data$/],
    [plus({ role: "user", content: 1n }), /^message 7 cannot be written as JSON/],
    [plus({ role: "user", content: JSON.parse("[".repeat(300) + "]".repeat(300)) }), /^message 7: .*256/],
  ];
  for (const [bad, message] of cases) {
    assert.throws(() => bus.transform(bad), { message });
    assert.deepEqual(bus.transform(snapshot).messages, expected);
  }
});

test("bad options and a bad config.toml are refused", async () => {
  await assert.rejects(createBus({ profile: "tiny" }), /unknown profile "tiny"; use lossless, balanced or lean$/);
  await assert.rejects(createBus({ stage: [] }), /unknown field `stage`/);
  await assert.rejects(createBus({ stages: ["dedupe"] }), /dedupe: no such stage \(entity not found\)/);
  await assert.rejects(createBus({ stages: [home] }), /no such stage \(is a directory\)/);
  writeFileSync(join(home, "config.toml"), "\nprofile = ");
  await assert.rejects(createBus(), /config.toml in the jev-wasm home: line 2/);
});

test("the home is private, and a linked config.toml stays a link", async () => {
  const linked = join(newHome(), "linked.toml");
  writeFileSync(linked, "# mine\nenabled = true\n");
  symlinkSync(linked, join((process.env.JEV_WASM_HOME = home), "config.toml"));
  const bus = await createBus();
  bus.transform(rereading());
  await bus.command("one", "off");
  assert.match(readFileSync(linked, "utf8"), /^# mine\nenabled = false\n/);
  assert.ok(lstatSync(join(home, "config.toml")).isSymbolicLink());
  const ledger = join(home, "ledger");
  const modes = [ledger, join(ledger, readdirSync(ledger)[0]), linked].map((file) => statSync(file).mode & 0o777);
  assert.deepEqual(modes, [0o700, 0o600, 0o600]);
});

test("with a home that cannot be written, the request goes out as it came, with a warning", async () => {
  writeFileSync(join(home, "ledger"), "");
  const result = (await createBus()).transform(rereading());
  assert.equal(lastText(result), FILE);
  assert.match(result.warnings[0], /^jev-wasm makes no new edits: cannot use ledger/);
});

/** Has the engine's next `count` requests end as a panic does. */
function panicking(t) {
  const [panics, { Instance }] = [{ count: 0 }, WebAssembly];
  t.mock.method(WebAssembly, "Instance", function (module, imports) {
    const { exports } = new Instance(module, imports);
    const advance = (...parameters) => {
      if (panics.count-- > 0) throw new WebAssembly.RuntimeError("unreachable");
      return exports.engine_advance(...parameters);
    };
    return { exports: { ...exports, engine_advance: advance } };
  });
  return panics;
}

test("after a panic the request goes out as it was last sent, and the next is shortened", async (t) => {
  const panics = panicking(t);
  const [bus, snapshot] = [await createBus(), rereading()];
  const sent = bus.transform(snapshot).messages;
  const further = [{ role: "user", content: "Once more." }, ...read("c")];
  snapshot.messages.push(...further);

  panics.count = 1;
  const replayed = bus.transform(snapshot);
  assert.deepEqual(replayed.messages, [...sent, ...further]);
  assert.deepEqual([replayed.notes.at(-1).action, replayed.warnings.length], ["failed", 1]);
  panics.count = 2;
  const untouched = bus.transform(snapshot);
  assert.deepEqual([untouched.messages, untouched.warnings], [snapshot.messages, undefined]);

  snapshot.messages.push({ role: "user", content: "And again." }, ...read("d"));
  assert.match(lastText(bus.transform(snapshot)), /^\[jev: /);
});
