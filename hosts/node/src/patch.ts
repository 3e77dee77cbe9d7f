/** Applies the engine's patches to the harness's objects, by copying what lies on their paths. */

import { plain } from "./mirror.js";

type Path = (string | number)[];

/** Paths and their new JSON. Null removes the message. */
export type EnginePatch = [Path, string][] | null;

/** A container stays JSON, so that each request gets its own: the harness may change it. */
type Patch = ({ path: Path; text: string } | { path: Path; json: string })[] | null;

export type Patches = Map<number, Patch>;

export function update(patches: Patches, changes: [number, EnginePatch][]): void {
  const decode = ([path, json]: [Path, string]) =>
    json.startsWith('"') ? { path, text: JSON.parse(json) as string } : { path, json };
  for (const [at, patch] of changes) {
    if (patch?.length === 0) patches.delete(at);
    else patches.set(at, patch && patch.map(decode));
  }
}

function replaced(node: unknown, path: Path, depth: number, value: unknown): unknown {
  const step = path[depth];
  if (step === undefined) return value;
  const source = plain(node as object);
  const copy = (Array.isArray(source) ? source.slice() : { ...(source as object) }) as Record<string, unknown>;
  copy[step] = replaced(copy[step], path, depth + 1, value);
  return copy;
}

export function apply<Message>(messages: readonly Message[], patches: Patches): Message[] {
  const result: unknown[] = messages.slice();
  let isAnyRemoved = false;
  for (const [at, patch] of patches) {
    isAnyRemoved ||= patch === null;
    for (const change of patch ?? []) {
      result[at] = replaced(result[at], change.path, 0, "text" in change ? change.text : JSON.parse(change.json));
    }
  }
  return (isAnyRemoved ? result.filter((_, at) => patches.get(at) !== null) : result) as Message[];
}
