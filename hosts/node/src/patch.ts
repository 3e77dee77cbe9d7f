/** Applies the engine's patches to the harness's objects, by copying what lies on their paths. */

import { plain } from "./mirror.js";

type Path = (string | number)[];

/** Paths and their new JSON, which is empty for a value that is taken away. Null removes the message. */
export type EnginePatch = [Path, string][] | null;

/** A new value. A container stays JSON, so that each request gets its own: the harness may change it. */
interface Change {
  path: Path;
  value: string | undefined;
  isJson: boolean;
  /** Of the same message. */
  next: Change | undefined;
}

type Container = Record<string | number, unknown>;

function copyOf(given: Container): Container {
  const node = (typeof given["toJSON"] === "function" ? plain(given) : given) as Container;
  if (Array.isArray(node)) return node.slice() as unknown as Container;
  // Assigning is quicker than spreading, but takes that one key for the prototype.
  return Object.hasOwn(node, "__proto__") ? { ...node } : Object.assign({}, node);
}

function replaced(node: unknown, path: Path, depth: number, value: unknown): unknown {
  const copy = copyOf(node as Container);
  const step = path[depth]!;
  if (depth + 1 < path.length) copy[step] = replaced(copy[step], path, depth + 1, value);
  else if (value !== undefined) copy[step] = value;
  else if (Array.isArray(copy)) copy.splice(step as number, 1);
  else delete copy[step];
  return copy;
}

/** Every request applies them all, and fetching them from memory is most of that, so each is one object. */
export class Patches {
  /** By message: its changes, null if it is removed, or nothing. */
  readonly #changes: (Change | null | undefined)[] = [];
  /** A conversation has only a few different ones. */
  readonly #paths = new Map<string, Path>();

  update(length: number, patches: [number, EnginePatch][]): void {
    while (this.#changes.length < length) this.#changes.push(undefined);
    for (const [at, patch] of patches) {
      const link = (next: Change | undefined, change: [Path, string]): Change => this.#decode(change, next);
      this.#changes[at] = patch && patch.reduceRight(link, undefined);
    }
    this.#changes.length = length;
  }

  apply<Message>(messages: readonly Message[]): Message[] {
    const changes = this.#changes;
    const result = messages.slice();
    let length = 0;
    for (let at = 0; at < result.length; at++) {
      let change = changes[at];
      if (change === null) continue;
      let message: unknown = result[at];
      for (; change !== undefined; change = change.next) {
        message = replaced(message, change.path, 0, change.isJson ? JSON.parse(change.value!) : change.value);
      }
      result[length++] = message as Message;
    }
    result.length = length;
    return result;
  }

  #decode([path, json]: [Path, string], next: Change | undefined): Change {
    const [key, isJson] = [JSON.stringify(path), json !== "" && !json.startsWith('"')];
    if (!this.#paths.has(key)) this.#paths.set(key, path);
    const value = isJson ? json : json === "" ? undefined : (JSON.parse(json) as string);
    return { path: this.#paths.get(key)!, value, isJson, next };
  }
}
