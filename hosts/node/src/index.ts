import { EngineBus } from "./engine.js";
import { recall } from "./generated/constants.js";
import { server } from "./plugin/opencode-v1.js";
import { setup } from "./plugin/opencode-v2.js";
import { extension } from "./plugin/pi.js";
import type { Bus, Options } from "./types.js";

export type * from "./types.js";

/** Rejects if the options, `config.toml` or a stage are bad. */
export async function createBus(options: Options = {}): Promise<Bus> {
  return new EngineBus(options, { isChecked: true });
}

/** The tool to offer the model, whose calls `Bus.recall` answers. `schema` is a JSON Schema. */
export const recallTool: { name: string; description: string; schema: object } = recall;

/** Pi calls it. OpenCode V1 calls its `server`, and V2 its `setup`. */
export default Object.assign(extension, { id: "jev-wasm", server, setup });
