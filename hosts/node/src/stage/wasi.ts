/** All the WASI that a stage gets: nothing to read, a stopped clock, fixed random bytes and a sink. */

import { limits } from "../generated/constants.js";
import type { Meter } from "./meter.js";

const RANDOM_BYTES_LIMIT = 1n << 16n;

type Functions = Record<string, (...parameters: never[]) => unknown>;

const nothing = () => undefined;

/** Imports as the bindings ask for them. Whatever `own` and this file do not name traps when called. */
export function link(meter: Meter, own: Record<string, Functions>): object {
  const deny = () => meter.stop("trap");
  const metered =
    (answer: Functions[string]) =>
    (...parameters: never[]) => {
      meter.enterHost();
      return answer(...parameters);
    };

  /** A class with these methods alone: a stage chooses the names that the bindings look up. */
  function resource(methods: Functions = {}) {
    // oxlint-disable-next-line unicorn/consistent-function-scoping -- each class needs a function of its own
    function Resource() {
      deny();
    }
    const members = Object.entries(methods).map(([name, method]) => [name, metered(method)]);
    Resource.prototype = Object.setPrototypeOf(Object.fromEntries(members), null);
    return Object.setPrototypeOf(Resource, null) as { prototype: object };
  }
  const handle = (kind: { prototype: object }) => () => {
    meter.takeHandle();
    return Object.create(kind.prototype) as object;
  };

  const Inert = resource();
  const Pollable = resource({ ready: () => true, block: nothing });
  const OutputStream = resource({
    checkWrite: () => BigInt(limits.log),
    write: nothing,
    blockingWriteAndFlush: nothing,
    flush: nothing,
    blockingFlush: nothing,
    subscribe: handle(Pollable),
  });
  const zeros = (length: bigint) => (length <= RANDOM_BYTES_LIMIT ? new Uint8Array(Number(length)) : deny());
  const interfaces: Record<string, Functions> = {
    ...own,
    "wasi:cli/environment": { getEnvironment: () => [], getArguments: () => [], initialCwd: nothing },
    "wasi:cli/stdin": { getStdin: handle(Inert) },
    "wasi:cli/stdout": { getStdout: handle(OutputStream) },
    "wasi:cli/stderr": { getStderr: handle(OutputStream) },
    "wasi:cli/terminal-stdin": { getTerminalStdin: nothing },
    "wasi:cli/terminal-stdout": { getTerminalStdout: nothing },
    "wasi:cli/terminal-stderr": { getTerminalStderr: nothing },
    "wasi:clocks/monotonic-clock": { now: () => 0n, resolution: () => 1n },
    "wasi:clocks/wall-clock": {
      now: () => ({ seconds: 0n, nanoseconds: 0 }),
      resolution: () => ({ seconds: 0n, nanoseconds: 1 }),
    },
    "wasi:filesystem/preopens": { getDirectories: () => [] },
    "wasi:random/random": { getRandomBytes: zeros, getRandomU64: () => 0n },
    "wasi:random/insecure": { getInsecureRandomBytes: zeros, getInsecureRandomU64: () => 0n },
    "wasi:random/insecure-seed": { insecureSeed: () => [0n, 0n] },
  };

  const member = (scope: string, name: string) => {
    if (/^[A-Z]/.test(name)) return name === "OutputStream" ? OutputStream : name === "Pollable" ? Pollable : Inert;
    const functions = Object.hasOwn(interfaces, scope) ? interfaces[scope] : undefined;
    return metered(functions && Object.hasOwn(functions, name) ? functions[name]! : deny);
  };
  return lookUp((scope) => lookUp((name) => member(scope, name)));
}

function lookUp(find: (name: string) => unknown): object {
  return new Proxy({}, { get: (_, name) => find(String(name)) });
}
