/** Finds the messages that changed since the last request, without serialising the others. */

/**
 * Values in the order of a walk. A scalar stands for itself, an array starts with its mark and its length, and an
 * object has its keys and values between two marks. The tape shares the messages' strings, and no container.
 */
type Tape = unknown[];

const ARRAY = Symbol();
const OBJECT = Symbol();
const END = Symbol();

/**
 * For scalars. Unlike `===`, neither fetches a string that is the very same one from memory.
 * Bun's `Object.is` compares long strings a byte at a time.
 */
const isSame = (globalThis as { Bun?: { deepEquals: typeof Object.is } }).Bun?.deepEquals ?? Object.is;

/** What JSON would hold in this value's place. */
export function plain(value: unknown): unknown {
  if (typeof value !== "object" || value === null) return value;
  const { toJSON } = value as { toJSON?: unknown };
  return typeof toJSON === "function" ? toJSON.call(value) : value;
}

function write(given: unknown, tape: Tape): void {
  const value = plain(given);
  if (typeof value !== "object" || value === null) {
    tape.push(value);
  } else if (Array.isArray(value)) {
    tape.push(ARRAY, value.length);
    for (const element of value) write(element, tape);
  } else {
    tape.push(OBJECT);
    for (const key in value) {
      tape.push(key);
      write((value as Record<string, unknown>)[key], tape);
    }
    tape.push(END);
  }
}

/** Where the tape goes on after this value, or 0 if it holds another. */
function match(value: unknown, tape: Tape, at: number): number {
  return isSame(tape[at], value) ? at + 1 : matchContainer(value, tape, at);
}

/** Apart from `match`, so that the compiler inlines that, and a string costs no call. */
function matchContainer(given: unknown, tape: Tape, start: number): number {
  const value = plain(given);
  let at = start + 1;
  if (typeof value !== "object" || value === null) return isSame(tape[start], value) ? at : 0;
  if (Array.isArray(value)) {
    if (tape[start] !== ARRAY || tape[at++] !== value.length) return 0;
    for (let index = 0; index < value.length; index++) {
      if ((at = match(value[index], tape, at)) === 0) return 0;
    }
    return at;
  }
  if (tape[start] !== OBJECT) return 0;
  for (const key in value) {
    if (tape[at] !== key || (at = match((value as Record<string, unknown>)[key], tape, at + 1)) === 0) return 0;
  }
  return tape[at] === END ? at + 1 : 0;
}

/** One tape for all messages, because the processor reads ahead in it. */
export class Mirror {
  readonly #tape: Tape = [];
  readonly #starts: number[] = [];

  changedPositions(messages: readonly unknown[]): number[] {
    const tape = this.#tape;
    const starts = this.#starts;
    const positions = [];
    for (let at = 0; at < messages.length; at++) {
      if (at >= starts.length || match(messages[at], tape, starts[at]!) === 0) positions.push(at);
    }
    return positions;
  }

  /** The messages before `from` are as they were. */
  update(messages: readonly unknown[], from: number): void {
    this.#tape.length = this.#starts[from] ?? this.#tape.length;
    this.#starts.length = from;
    for (let at = from; at < messages.length; at++) {
      this.#starts.push(this.#tape.length);
      write(messages[at], this.#tape);
    }
  }
}
