// The second half of `cargo xtask npm`, which has written the wasm files and their bindings.
// Usage: node scripts/build.js BUILT_IN_STAGE.wasm…
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { basename } from "node:path";
import { buildSync } from "esbuild";
import bindEngine from "../src/generated/engine.js";
import bindTranspiler from "../src/generated/transpiler.js";

/** @param {Uint8Array} bytes */
const sha256 = (bytes) => createHash("sha256").update(bytes).digest("hex");

const [engine, transpiler] = [bindEngine(), bindTranspiler()];
const transpilerBytes = readFileSync("dist/transpiler.wasm");
engine.initSync({ module: readFileSync("dist/engine.wasm") });
transpiler.initSync({ module: transpilerBytes });

mkdirSync("dist/stages");
const builtIn = process.argv.slice(2).map((file) => {
  const [name, component] = [basename(file, ".wasm"), readFileSync(file)];
  writeFileSync(`dist/stages/${name}.stage`, transpiler.transpile(component, sha256(component)));
  return name;
});

const constants = { ...JSON.parse(engine.constants()), builtIn, transpilerId: sha256(transpilerBytes).slice(0, 16) };
const lines = Object.entries(constants).map(([name, value]) => `export const ${name} = ${JSON.stringify(value)};\n`);
writeFileSync("src/generated/constants.ts", lines.join(""));

execFileSync(process.execPath, ["node_modules/typescript/bin/tsc"], { stdio: "inherit" });
// One file, because each module costs the start about as much as a whole warm turn.
const bundled = { outdir: "dist", bundle: true, format: "esm", platform: "node", target: "node20", external: ["openclaw"] };
buildSync({ entryPoints: ["src/index.ts", "src/openclaw.ts"], ...bundled });
buildSync({ entryPoints: ["src/opencode.ts"], outdir: "dist", format: "esm" });
