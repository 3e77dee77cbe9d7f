// Write a jev-wasm stage in JavaScript: export a `manifest` and an `advance` function from stage.js.
// Positions count UTF-16 units, as JavaScript does. They become the contract's bytes on the way out.

/**
 * @typedef {"on-arrival" | "when-it-pays" | "now"} Timing
 * @typedef {{ start: number, end: number }} Span
 * @typedef {{ tool: string, kind: string, paths: string[] }} Call
 *
 * @typedef {object} Item
 * @property {string} kind system, user, prose, call, result or opaque
 * @property {boolean} editable
 * @property {Call} [call] for a result, the call that it answers
 * @property {string} [status]
 * @property {number[]} joins in bytes
 *
 * @typedef {object} Manifest See jev/wit/bus.wit, and `DEFAULTS`.
 * @property {string} name
 * @property {string} version
 * @property {number} [priority]
 * @property {string[]} [claims]
 * @property {string[]} [reads]
 * @property {boolean} [shares]
 * @property {boolean} [redacts]
 *
 * @typedef {{ manifest: Manifest, advance(conversation: Conversation, proposal: Proposal): void }} Stage
 */

/** Reads and edits tool results, after dedup and before trim. */
export const DEFAULTS = {
  priority: 120,
  claims: ["tool-result-any"],
  reads: ["results"],
  shares: true,
  redacts: false,
};

/** Shown to the user as a note. The request goes on without this stage's new edits. */
export class DeclineError extends Error {}

/** @param {Uint8Array} bytes */
export const decode = (bytes) => new TextDecoder("utf-8", { ignoreBOM: true }).decode(bytes);

/** An item with its text, for one turn. */
export class Text {
  #bytes;
  #hidden;
  #cursor = { position: 0, offset: 0 };

  /** @param {Conversation} conversation @param {number} index */
  constructor(conversation, index) {
    this.index = index;
    this.item = conversation.items[index];
    this.#bytes = conversation.read(index) ?? new Uint8Array();
    this.#hidden = conversation.hidden[index] ?? [];
    /** As it first came. Empty for what lies outside the manifest's `reads`. */
    this.text = decode(this.#bytes);
  }

  /** The newlines that join separate native strings. No splice may cover one. */
  joins() {
    return this.#positions(this.item.joins);
  }

  /** @returns {Span[]} what applied edits hide, in order */
  hidden() {
    const ends = this.#positions(this.#hidden.flatMap((span) => [span.start, span.end]));
    return this.#hidden.map((_, at) => ({ start: ends[2 * at], end: ends[2 * at + 1] }));
  }

  /** @param {number[]} offsets */
  #positions(offsets) {
    let position = 0;
    return offsets.map((end, at) => (position += decode(this.#bytes.subarray(offsets[at - 1], end)).length));
  }

  /** @param {number} position */
  byteOffset(position) {
    if (!(position >= 0 && position <= this.text.length)) {
      throw new RangeError(`position ${position} lies outside item ${this.index}`);
    }
    if (this.#bytes.length === this.text.length) return position;
    // Counting on from the last position keeps many splices of one text linear.
    const last = this.#cursor;
    const between = new TextEncoder().encode(this.text.substring(last.position, position)).length;
    this.#cursor = { position, offset: last.offset + Math.sign(position - last.position) * between };
    return this.#cursor.offset;
  }
}

export class Conversation {
  /** @type {Item[]} */
  items = [];
  /** Items from here on are new to this stage. */
  keep = 0;
  /** Items from here on have not been sent yet, so editing them is free. */
  frontier = 0;
  /** @type {Span[][]} By item, in bytes. `Text.hidden` has the same in positions. */
  hidden = [];

  /** @param {Record<string, unknown>} settings @param {(index: number) => Uint8Array | undefined} read */
  constructor(settings, read) {
    this.settings = settings;
    this.read = read;
  }

  /** @param {number} index */
  text(index) {
    return new Text(this, index);
  }

  /** Every result that is new to this stage, sent or not. A stage that redacts checks them all. */
  *newResults(from = this.keep) {
    for (let index = from; index < this.items.length; index++) {
      if (this.items[index].kind === "result") yield this.text(index);
    }
  }

  /** The editable tool results that have not been sent yet. */
  *arrivals() {
    for (const result of this.newResults(Math.max(this.keep, this.frontier))) {
      if (result.item.editable) yield result;
    }
  }
}

export class Proposal {
  /** @type {{ at: Span & { item: number }, note: string, timing: Timing }[]} In bytes. */
  splices = [];
  /** @type {{ action: string, count?: number, detail?: string }[]} */
  notes = [];

  /**
   * Puts `note` in the place of `of.text.slice(start, end)`.
   * @param {Text} of @param {number} start @param {number} end @param {string} note @param {Timing} timing
   */
  splice(of, start, end, note, timing = "on-arrival") {
    const at = { item: of.index, start: of.byteOffset(start), end: of.byteOffset(end) };
    this.splices.push({ at, note, timing });
  }

  /**
   * For the user, never for the model.
   * @param {string} action @param {{ count?: number, detail?: string }} more
   */
  note(action, more = {}) {
    this.notes.push({ action, ...more });
  }
}
