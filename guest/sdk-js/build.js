// `jev-wasm stage build` runs this. componentize-js's own command cannot open a WIT folder in 0.23.

import { readFile, writeFile } from "node:fs/promises";
import { componentize } from "@bytecodealliance/componentize-js";

const { component } = await componentize({
  sourcePath: "jev/component.js",
  witWorld: await readFile("jev/wit/bus.wit", "utf8"),
  worldName: "plain-stage",
  disableFeatures: ["http", "fetch-event"],
});
await writeFile(process.argv[2], component);
