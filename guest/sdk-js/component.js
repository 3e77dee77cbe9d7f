// Joins stage.js to the contract. `jev-wasm stage build` starts here; stage authors do not use it.

import { text } from "jev:bus/transcript@2.0.0";
import { advance, manifest } from "../stage.js";
import { Conversation, DEFAULTS, DeclineError, Proposal } from "./index.js";

/**
 * @typedef {{ body: { tag: string, val?: any }, editable: boolean, joins: Uint32Array }} ContractItem
 * @typedef {{ item: number, hidden: import("./index.js").Span[] }} Marks
 * @typedef {{ keep: number, frontier: number, items: ContractItem[], marks: Marks[] }} Turn
 */

/** @type {Conversation} */
let conversation;

/** @param {Turn} turn */
function apply({ keep, frontier, items: arriving, marks }) {
  const { items, hidden } = Object.assign(conversation, { keep, frontier });
  items.length = hidden.length = keep;
  for (const { body, editable, joins } of arriving) {
    const call = body.tag === "result" ? items[body.val.call]?.call : body.val;
    items.push({ kind: body.tag, editable, call, status: body.val?.status, joins: [...joins] });
  }
  for (const marked of marks) hidden[marked.item] = marked.hidden;
}

export const stage = {
  describe() {
    const { reads, ...rest } = { ...DEFAULTS, ...manifest };
    return { ...rest, reads: Object.fromEntries(reads.map((name) => [name, true])) };
  },

  /** @param {{ settings: string }} session */
  open(session) {
    conversation = new Conversation(JSON.parse(session.settings), text);
  },

  /** @param {Turn} turn */
  advance(turn) {
    apply(turn);
    const proposal = new Proposal();
    try {
      advance(conversation, proposal);
    } catch (error) {
      // The bindings answer with an error's `payload`, and trap on one that has none.
      throw error instanceof DeclineError ? Object.assign(error, { payload: error.message }) : error;
    }
    const edits = proposal.splices.map(({ at, note, timing }) => ({
      changes: [{ tag: "splice", val: { at, note } }],
      needs: [],
      timing,
    }));
    return { withdraw: new Uint32Array(), restore: new Uint32Array(), edits, notes: proposal.notes };
  },
};
