/** The entry point that OpenClaw looks for. */

import { ID, type OpenClaw, register } from "./plugin/openclaw.js";

async function compact(parameters: unknown): Promise<unknown> {
  // @ts-expect-error OpenClaw supplies its SDK when it loads a plugin.
  const sdk = await import("openclaw/plugin-sdk/core");
  return sdk.delegateCompactionToRuntime(parameters);
}

export default { id: ID, name: "jev-wasm", register: (api: OpenClaw) => register(api, compact) };
