// Runs a stage in plain JavaScript. Every edit applies at once; `jev-wasm stage check` has the real engine.

import { Conversation, DEFAULTS, decode, Proposal } from "./index.js";

/** A conversation with one stage in its chain. Add to it, `send`, and go on. */
export class Chat {
  #stage;
  #conversation;
  /** @type {Uint8Array[]} */
  #texts = [];
  /** @type {Proposal["splices"]} */
  #splices = [];

  /** @param {import("./index.js").Stage} stage @param {Record<string, unknown>} settings */
  constructor(stage, settings = {}) {
    const { reads } = { ...DEFAULTS, ...stage.manifest };
    this.#stage = stage;
    /** @type {Conversation} */
    const conversation = new Conversation(settings, (index) => {
      const { kind } = conversation.items[index];
      return reads.includes(kind) || reads.includes(`${kind}s`) ? this.#texts[index] : undefined;
    });
    this.#conversation = conversation;
  }

  /** @param {string} text */
  user(text) {
    return this.#push("user", text);
  }

  /** @param {string} command @param {string} output */
  shell(command, output) {
    const call = { tool: "bash", kind: "shell", paths: [] };
    return this.#push("call", command, call).#push("result", output, call);
  }

  /** @param {string} path @param {string} content */
  read(path, content) {
    const call = { tool: "read", kind: "read", paths: [path] };
    return this.#push("call", path, call).#push("result", content, call);
  }

  /** Each item's text as the model would get it. What was added since the last time is arriving. */
  send() {
    const proposal = new Proposal();
    this.#stage.advance(this.#conversation, proposal);
    this.#conversation.keep = this.#conversation.frontier = this.#texts.length;
    this.#splices = this.#splices.concat(proposal.splices).toSorted((a, b) => a.at.start - b.at.start);
    return this.#texts.map((bytes, index) => {
      let [sent, done] = ["", 0];
      for (const { at, note } of this.#splices.filter((splice) => splice.at.item === index)) {
        if (at.start < done || at.end < at.start || !this.#conversation.items[index].editable) {
          throw new Error(`${JSON.stringify(at)} overlaps another splice, or its item is not editable`);
        }
        sent += decode(bytes.subarray(done, at.start)) + note;
        done = at.end;
      }
      return sent + decode(bytes.subarray(done));
    });
  }

  /** @param {string} kind @param {string} text @param {import("./index.js").Call} [call] */
  #push(kind, text, call) {
    const isResult = kind === "result";
    this.#conversation.items.push({ kind, editable: isResult, call, status: isResult ? "ok" : undefined, joins: [] });
    this.#texts.push(new TextEncoder().encode(text));
    return this;
  }
}
