// Takes a terminal's colours, cursor moves and window titles out of tool results.

export const manifest = { name: "strip-ansi", version: "0.1.0" };

const [ESC, BEL] = ["\u001b", "\u0007"];
// The three forms of ECMA-48: a control sequence, a command string (titles, links), and a short escape.
const ESCAPE = `${ESC}(?:\\[[0-?]*[ -/]*[@-~]|\\][^${BEL}${ESC}\\n]*(?:${BEL}|${ESC}\\\\)|[ -/]+[0-~]|[78=>MDEc])`;
const ESCAPES = new RegExp(`(?:${ESCAPE}){1,100}`, "g");

/** @type {import("./jev/index.js").Stage["advance"]} */
export function advance(conversation, proposal) {
  for (const output of conversation.arrivals()) {
    if (output.item.call?.tool.endsWith("jev_recall")) continue;
    const hidden = output.hidden();
    let next = 0;
    for (const { index: start, 0: escapes } of output.text.matchAll(ESCAPES)) {
      const end = start + escapes.length;
      while (next < hidden.length && hidden[next].end <= start) next++;
      if (next === hidden.length || end <= hidden[next].start) proposal.splice(output, start, end, "");
    }
  }
}
