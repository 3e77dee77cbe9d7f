/** Counts what one instance of a stage uses, and stops it by throwing. */

import { limits } from "../generated/constants.js";
import type { Footprint } from "./bundle.js";

const PAGE_BYTES = 65536;
/** As in the native host. Each memory reserves gigabytes of address space, however small it is. */
const MEMORY_COUNT_LIMIT = 16;
/** Bytes of code between two looks at the clock: a few milliseconds at most. */
const FUEL = 2_000_000;
/** In the order of the guard's units: pages, then table elements. */
const GROWTH_LIMITS = [limits.memory / PAGE_BYTES, limits.tableElements] as const;
const REFUSED = -1;

type Unit = 0 | 1;

/** The engine turns each code into its `Failure`. */
export class Failure extends Error {
  readonly code: "deadline" | "memory" | "output" | "trap";

  constructor(code: Failure["code"]) {
    super(code);
    this.code = code;
  }
}

export class Meter {
  #deadline = 0;
  #handles = 0;
  #lifted = 0;
  #memories = 0;
  #grown: [number, number] = [0, 0];
  #reserved: [Unit, number] = [0, 0];
  #wasRefused = false;
  #stopped: Failure | undefined;

  /** What the code that the transpiler added to each module imports. */
  readonly guard = {
    refuel: () => {
      this.checkClock();
      return FUEL;
    },
    /** Passes an amount on to `memory.grow` or `table.grow`, or one that they will refuse. */
    reserve: (amount: number, unit: Unit) => {
      this.checkClock();
      const isAllowed = this.#grow(unit, amount >>> 0);
      this.#reserved = [unit, isAllowed ? amount : 0];
      return isAllowed ? amount : REFUSED;
    },
    /** Passes their result on. */
    settle: (result: number) => {
      if (result === REFUSED) {
        this.#grown[this.#reserved[0]] -= this.#reserved[1];
        this.#wasRefused = true;
      }
      return result;
    },
  };

  run<T>(deadlineMs: number, enter: () => T): T {
    this.#deadline = performance.now() + deadlineMs;
    this.#handles = this.#lifted = 0;
    this.#wasRefused = false;
    try {
      const result = enter();
      if (this.#stopped) throw this.#stopped;
      return result;
    } catch {
      if (this.#stopped?.code === "deadline") throw this.#stopped;
      throw this.#wasRefused ? new Failure("memory") : (this.#stopped ?? new Failure("trap"));
    }
  }

  stop(code: Failure["code"]): never {
    throw (this.#stopped ??= new Failure(code));
  }

  checkClock(): void {
    if (performance.now() >= this.#deadline) this.stop("deadline");
  }

  /** Starts each call from the stage to the host, after its arguments have been read. */
  enterHost(): void {
    this.#lifted = 0;
    this.checkClock();
  }

  /** Many strings or lists may share the same bytes, so the memory limit does not bound an import's arguments. */
  lift(bytes: number): void {
    if ((this.#lifted += bytes) > limits.output) this.stop("output");
  }

  takeHandle(): void {
    if (++this.#handles > limits.handles) this.stop("trap");
  }

  admit({ memories, pages, elements }: Footprint): void {
    this.checkClock();
    if ((this.#memories += memories) > MEMORY_COUNT_LIMIT) this.stop("trap");
    if (!this.#grow(0, pages) || !this.#grow(1, elements)) this.stop("memory");
  }

  #grow(unit: Unit, amount: number): boolean {
    const isAllowed = this.#grown[unit] + amount <= GROWTH_LIMITS[unit];
    if (isAllowed) this.#grown[unit] += amount;
    return isAllowed;
  }
}
