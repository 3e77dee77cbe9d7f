// `jev-wasm run --stream` on the npm package. The argument is the bus's options, as JSON.
import process from "node:process";
import { createInterface } from "node:readline";

import { createBus } from "jev-wasm";

const bus = await createBus(JSON.parse(process.argv[2]));
for await (const line of createInterface({ input: process.stdin })) {
  let result;
  try {
    result = bus.transform(JSON.parse(line));
  } catch (error) {
    result = { error: error.message };
  }
  process.stdout.write(`${JSON.stringify(result)}\n`);
}
