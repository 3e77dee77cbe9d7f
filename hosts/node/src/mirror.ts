/** Finds the messages that changed since the last request, without serialising the others. */

/** A message's keys and values in the order of a walk. It shares their strings, and no container. */
export type Tape = unknown[];

const ARRAY = {};
const OBJECT = {};
const END = {};

/** What JSON would hold in this object's place. */
export function plain(value: object): unknown {
  const { toJSON } = value as { toJSON?: unknown };
  return typeof toJSON === "function" ? toJSON.call(value) : value;
}

function write(given: unknown, tape: Tape): Tape {
  const value = typeof given === "object" && given !== null ? plain(given) : given;
  if (typeof value !== "object" || value === null) {
    tape.push(value);
  } else if (Array.isArray(value)) {
    tape.push(ARRAY);
    for (const element of value) write(element, tape);
    tape.push(END);
  } else {
    tape.push(OBJECT);
    for (const key in value) {
      tape.push(key);
      write((value as Record<string, unknown>)[key], tape);
    }
    tape.push(END);
  }
  return tape;
}

export function record(message: unknown): Tape {
  // The copy has no spare capacity, so a history's tapes take fewer cache lines.
  return write(message, []).slice();
}

/** Where the tape goes on after this value, or 0 if it holds another. */
function match(value: unknown, tape: Tape, at: number): number {
  if (typeof value !== "object" || value === null) return tape[at] === value ? at + 1 : 0;
  return matchObject(plain(value), tape, at);
}

/** Apart from `match`, so that the compiler inlines that, and a string costs no call. */
function matchObject(value: unknown, tape: Tape, start: number): number {
  let at = start + 1;
  if (typeof value !== "object" || value === null) return tape[start] === value ? at : 0;
  if (Array.isArray(value)) {
    if (tape[start] !== ARRAY) return 0;
    for (let index = 0; index < value.length; index++) {
      if ((at = match(value[index], tape, at)) === 0) return 0;
    }
  } else {
    if (tape[start] !== OBJECT) return 0;
    for (const key in value) {
      if (tape[at] !== key) return 0;
      if ((at = match((value as Record<string, unknown>)[key], tape, at + 1)) === 0) return 0;
    }
  }
  return tape[at] === END ? at + 1 : 0;
}

export function changedPositions(messages: readonly unknown[], tapes: readonly Tape[]): number[] {
  const positions = [];
  for (let at = 0; at < messages.length; at++) {
    const tape = tapes[at];
    if (tape === undefined || match(messages[at], tape, 0) === 0) positions.push(at);
  }
  return positions;
}
