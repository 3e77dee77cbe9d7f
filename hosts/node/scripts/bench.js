// Measures the built package against each runtime's own baselines, and prints a row for each figure:
// its name, the ratio, and the most that the ratio should be.
// Usage: node scripts/bench.js SNAPSHOT.json [--warm], with bun on the path.
import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { createBus } from "../dist/index.js";

const [STARTS, COLD_TURNS, PROCESSES] = [21, 5, 5];
const [CONVERSATIONS, TURNS_EACH] = [50, 40];
const PACKAGE = new URL("../dist/index.js", import.meta.url).href;

const [file, measure, ...parameters] = process.argv.slice(2);
if (!file) throw new Error("usage: node scripts/bench.js SNAPSHOT.json");
/** @type {import("../dist/types/index.js").Snapshot} */
const whole = JSON.parse(readFileSync(file, "utf8"));

// Fewer where the history is too short for them, or so long that they would take minutes.
const WARM_TURNS = Math.ceil(Math.min(100, whole.messages.length / 4, 200_000 / whole.messages.length));

/** @type {(session: string, messages: readonly unknown[]) => typeof whole} */
const request = (session, messages) => ({ format: whole.format, session, messages, tools: ["jev_recall"] });
/** @type {(values: number[]) => number} */
const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];
/** @type {(name: string, ratio: number, target?: number | string) => void} */
const report = (name, ratio, target = "") => console.log(`${name}\t${ratio.toFixed(3)}\t${target}`);

/** @param {() => unknown} work */
function milliseconds(work) {
  const start = performance.now();
  work();
  return performance.now() - start;
}

/** Each runs in a process of its own. */
const MEASURES = {
  /** Milliseconds for two more messages, and for `JSON.stringify` of the history. */
  async warmTurn(/** @type {"lossless" | "balanced"} */ profile, /** @type {string} */ history) {
    const bus = await createBus({ profile });
    const first = whole.messages.length - 2 * WARM_TURNS;
    const upTo = (/** @type {number} */ end) => {
      const kept = whole.messages.slice(0, end);
      return history === "parsed" ? JSON.parse(JSON.stringify(kept)) : kept;
    };
    // As in a real session, old messages have their edits, which every turn must apply again.
    bus.transform({ ...request("warm", upTo(first)), cold: true });
    const [turns, baselines] = [[], []];
    for (let end = first + 2; end <= whole.messages.length; end += 2) {
      const messages = upTo(end);
      turns.push(milliseconds(() => bus.transform(request("warm", messages))));
      baselines.push(milliseconds(() => JSON.stringify(messages)));
    }
    return { turn: median(turns), baseline: median(baselines) };
  },

  /** The same for a history that is all new, with every edit made at once. */
  async coldTurn() {
    const bus = await createBus({ profile: "balanced" });
    const [turns, baselines] = [[], []];
    for (let number = 0; number < COLD_TURNS; number++) {
      const messages = [{ role: "user", content: `This is ${number}.` }, ...whole.messages];
      turns.push(milliseconds(() => bus.transform({ ...request(`cold ${number}`, messages), cold: true })));
      baselines.push(milliseconds(() => JSON.stringify(messages)));
    }
    return { turn: median(turns), baseline: median(baselines) };
  },

  /** Resident memory after 2,000 turns, against that when the bus first held all it will. */
  async memoryGrowth() {
    const bus = await createBus({ profile: "balanced" });
    const resident = [];
    for (let conversation = 0; conversation < CONVERSATIONS; conversation++) {
      const messages = structuredClone(whole.messages.slice(0, 2 * TURNS_EACH + 1));
      for (let turn = 1; turn <= TURNS_EACH; turn++) {
        bus.transform(request(`memory ${conversation}`, messages.slice(0, 2 * turn + 1)));
        // A harness waits for its model here, and finalizers run.
        await new Promise(setImmediate);
      }
      globalThis.gc();
      resident.push(process.memoryUsage.rss());
    }
    return resident.at(-1) / resident[32];
  },
};

/** @type {<T>(use: (env: NodeJS.ProcessEnv, folder: string) => T) => T} */
function inScratchHome(use) {
  const folder = mkdtempSync(join(tmpdir(), "jev-bench-"));
  try {
    return use({ ...process.env, JEV_WASM_HOME: folder }, folder);
  } finally {
    rmSync(folder, { recursive: true });
  }
}

/** @type {(runtime: string, ...measured: string[]) => any} */
function measureIn(runtime, ...measured) {
  const command = ["--expose-gc", fileURLToPath(import.meta.url), file, ...measured];
  return inScratchHome((env) => JSON.parse(execFileSync(runtime, command, { env, encoding: "utf8" })));
}

/** Processes differ more than the turns of one do, so this takes the middle one of several. */
function warmTurnIn(/** @type {string} */ runtime, /** @type {string[]} */ ...kind) {
  const runs = Array.from({ length: PROCESSES }, () => measureIn(runtime, "warmTurn", ...kind));
  return { turn: median(runs.map(({ turn }) => turn)), ratio: median(runs.map(({ turn, baseline }) => turn / baseline)) };
}

/** A process that shortens 20 messages, against one that does nothing. */
function firstResult(/** @type {string} */ runtime) {
  return inScratchHome((env, folder) => {
    const small = JSON.stringify(JSON.stringify(request("", whole.messages.slice(0, 20))));
    const program = `import { createBus } from ${JSON.stringify(PACKAGE)};
      (await createBus()).transform({ ...JSON.parse(${small}), session: String(process.pid), cold: true });`;
    writeFileSync(join(folder, "ours.mjs"), program);
    writeFileSync(join(folder, "empty.mjs"), "export {};");
    const start = (/** @type {string} */ name) => milliseconds(() => execFileSync(runtime, [join(folder, name)], { env }));
    const pairs = Array.from({ length: STARTS }, () => [start("ours.mjs"), start("empty.mjs")]);
    return median(pairs.map(([ours]) => ours)) / median(pairs.map(([, empty]) => empty));
  });
}

if (measure === "--warm") {
  for (const [name, runtime] of [["node", process.execPath], ["bun", "bun"]]) {
    const { turn, baseline } = measureIn(runtime, "warmTurn", "balanced", "kept");
    report(`${name} warm turn, balanced`, turn / baseline, 0.1);
  }
} else if (measure) {
  console.log(JSON.stringify(await MEASURES[measure](...parameters)));
} else {
  for (const profile of ["lossless", "balanced"]) {
    for (const [history, label, target] of [["kept", "", 0.2], ["parsed", ", freshly parsed", 0.5]]) {
      const [node, bun] = [process.execPath, "bun"].map((runtime) => warmTurnIn(runtime, profile, history));
      report(`node warm turn, ${profile}${label}`, node.ratio, target);
      report(`bun against node, ${profile}${label}`, bun.turn / node.turn, 1.5);
    }
  }
  for (const [name, runtime] of [["node", process.execPath], ["bun", "bun"]]) {
    const { turn, baseline } = measureIn(runtime, "coldTurn");
    report(`${name} cold turn, balanced`, turn / baseline);
    report(`${name} import to first result`, firstResult(runtime), 3);
    report(`${name} memory over 2,000 turns`, measureIn(runtime, "memoryGrowth"), 1.1);
  }
}
