export const manifest = { name: "hello", version: "0.1.0" };

/** @type {import("./jev/index.js").Stage["advance"]} */
export function advance(conversation, proposal) {
  for (const output of conversation.arrivals()) {
    let start = 0;
    for (const { length } of output.text.split("\n")) {
      if (length > 2000) proposal.splice(output, start, start + length, "[a very long line was left out]");
      start += length + 1;
    }
  }
}
