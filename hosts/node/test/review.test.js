// The evaluator over fetch, and the receipts that jev-prune-kit saved.
import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { test } from "node:test";
import plugin, { createBus } from "../dist/index.js";
import { newHome, read } from "./helpers.js";

for (const name of Object.keys(process.env)) if (/^JEV_PRUNE_|_API_KEY$/.test(name)) delete process.env[name];

const busy = Array.from({ length: 8 }, (_, step) => read(`c${step}`, "short", `${step}.txt`)).flat();
const messages = [{ role: "user", content: "Look." }, ...read("a"), ...busy, ...read("b"), { role: "user", content: "Fix it." }];
const snapshot = { format: "pi", session: "one", messages };
const isPruned = (result) => result.messages[2].content[0].text.startsWith("[Jev prune: ");

const answer = (name) => [name, { type: "noul", noul: Number(name.endsWith("coverage")) }];
const passing = ({ model, questions }) => JSON.stringify({ model, answers: Object.fromEntries(Object.keys(questions).map(answer)) });

/** A bus that has seen `snapshot`, in a new home whose evaluator answers as `conduct` does. */
async function served(t, conduct, { consent = "JEV_PRUNE_ALLOW_REMOTE=1", timeout = 60_000 } = {}) {
  const server = createServer(async (request, response) => {
    seen.keys.push(request.headers.authorization);
    conduct(response, JSON.parse(Buffer.concat(await request.toArray())));
  });
  const seen = { connections: 0, keys: [] };
  server.on("connection", () => seen.connections++);
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  const home = newHome();
  const evaluator = `provider = "custom"\nurl = "http://127.0.0.1:${server.address().port}/"\ntimeout_ms = ${timeout}`;
  writeFileSync(join(home, "config.toml"), `deadline_ms = 60000\n[evaluator]\n${evaluator}`);
  writeFileSync(join(home, ".env"), consent);
  const bus = await createBus({ settings: { dedup: { policy: "receipts" } } });
  bus.transform(snapshot);
  return { bus, seen, home };
}

test("assess asks with the key from the named file, and apply prunes", async (t) => {
  const { bus, seen, home } = await served(t, (response, asked) => response.end(passing(asked)));
  writeFileSync(join(home, "keys"), "JEV_PRUNE_ALLOW_REMOTE=1\nJEV_EVALUATOR_API_KEY=k3y-for-the-mock");
  process.env.JEV_PRUNE_ENV_FILE = join(home, "keys");
  t.after(() => delete process.env.JEV_PRUNE_ENV_FILE);
  assert.match(await bus.command("one", "assess"), /dedup proposes 1 edit/);
  assert.deepEqual([seen.keys, isPruned(bus.transform(snapshot))], [["Bearer k3y-for-the-mock"], false]);
  await bus.command("one", "apply");
  assert.ok(isPruned(bus.transform(snapshot)));
});

test("without consent no connection is opened", async (t) => {
  const { bus, seen } = await served(t, (response, asked) => response.end(passing(asked)), { consent: "" });
  assert.match(await bus.command("one", "assess"), /set JEV_PRUNE_ALLOW_REMOTE=1/);
  assert.equal(seen.connections, 0);
});

const failures = {
  "307: a redirect": (response) => response.writeHead(307, { location: "/elsewhere" }).end(),
  "answered 401": (response, asked) => response.writeHead(401).end(passing(asked)),
  "timed out": (response) => response.write(" "),
  "too large": (response) => response.write(" ".repeat(100_000)),
  "could not be reached": (response) => response.destroy(),
};
for (const [cause, conduct] of Object.entries(failures)) {
  test(`nothing is pruned after "${cause}"`, async (t) => {
    const { bus, seen } = await served(t, conduct, cause === "timed out" ? { timeout: 300 } : {});
    assert.match(await bus.command("one", "assess"), new RegExp(`^Stopped: .*${cause}`));
    assert.match(await bus.command("one", "apply"), /no plan/);
    assert.ok(seen.keys.length <= 1 && !isPruned(bus.transform(snapshot)));
  });
}

test("the plugin honours the kit's receipts, from a Pi session or its file, until a reset", async (t) => {
  const { bus, home } = await served(t, (response, asked) => response.end(passing(asked)));
  await bus.command("one", "assess");
  const [file] = readdirSync(join(home, "approvals"));
  const { receipts } = JSON.parse(JSON.parse(readFileSync(join(home, "approvals", file), "utf8")).judged.dedup);
  const [schema, userHome] = ["jev-prune.receipts.v1", process.env.HOME];
  t.after(() => (process.env.HOME = userHome));

  for (const place of ["session", "file"]) {
    const folder = join((process.env.HOME = newHome()), ".jev-prune/state/p");
    const branch = place === "session" ? [{ customType: schema, data: { session: "one", receipts } }] : [];
    if (place === "file") {
      mkdirSync(folder, { recursive: true });
      const name = createHash("sha256").update('["p","one"]').digest("hex");
      writeFileSync(join(folder, `${name}.json`), JSON.stringify({ schema, profile: "p", session: "one", receipts }));
    }
    const handlers = {};
    const on = (event, handler) => (handlers[event] = handler);
    plugin({ on, registerCommand: (name, { handler }) => on(name, handler), registerTool() {}, getActiveTools: () => [] });
    const sessionManager = { getSessionId: () => "one", getBranch: () => branch };
    const context = { hasUI: true, ui: { notify() {} }, sessionManager, getContextUsage() {} };
    const send = () => handlers.context({ messages: [...messages, { role: "assistant", content: "Done." }] }, context);
    assert.ok(isPruned(await send()), place);
    await handlers.prune("reset", context);
    assert.ok(!isPruned(await send()), place);
  }
});
