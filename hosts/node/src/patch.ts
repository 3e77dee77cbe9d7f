/** Applies the engine's patches to the harness's objects, by copying what lies on their paths. */

import { plain } from "./mirror.js";

type Path = (string | number)[];

/** Paths and their new JSON. Null removes the message. */
export type EnginePatch = [Path, string][] | null;

/** A new value. A container stays JSON, so that each request gets its own: the harness may change it. */
interface Change {
  path: Path;
  value: string;
  isJson: boolean;
}

/** By message: its changes, null if it is removed, or nothing. */
export type Patches = (Change[] | null | undefined)[];

function decode([path, json]: [Path, string]): Change {
  const isJson = !json.startsWith('"');
  return { path, value: isJson ? json : (JSON.parse(json) as string), isJson };
}

export function update(patches: Patches, length: number, changes: [number, EnginePatch][]): void {
  while (patches.length < length) patches.push(undefined);
  for (const [at, patch] of changes) patches[at] = patch?.length === 0 ? undefined : patch && patch.map(decode);
  patches.length = length;
}

function replaced(node: unknown, path: Path, depth: number, value: unknown): unknown {
  if (depth === path.length) return value;
  const step = path[depth]!;
  if (typeof step === "number") {
    const elements = (plain(node as object) as unknown[]).slice();
    elements[step] = replaced(elements[step], path, depth + 1, value);
    return elements;
  }
  const members = { ...(plain(node as object) as Record<string, unknown>) };
  members[step] = replaced(members[step], path, depth + 1, value);
  return members;
}

export function apply<Message>(messages: readonly Message[], patches: Patches): Message[] {
  const result = [];
  for (let at = 0; at < messages.length; at++) {
    const patch = patches[at];
    if (patch === null) continue;
    let message: unknown = messages[at];
    if (patch) {
      for (const { path, value, isJson } of patch) {
        message = replaced(message, path, 0, isJson ? JSON.parse(value) : value);
      }
    }
    result.push(message as Message);
  }
  return result;
}
