export type Format = "pi" | "opencode" | "opencode-v2" | "openai" | "anthropic" | "responses" | "gemini";
export type Profile = "lossless" | "balanced" | "lean";

/** Each outranks `config.toml`. */
export interface Options {
  profile?: Profile;
  /** Names of stages, or paths of `.wasm` components, in place of the profile's chain. */
  stages?: readonly string[];
  /** By stage name. */
  settings?: Record<string, Record<string, unknown>>;
}

/** One outgoing request. */
export interface Snapshot<Message = unknown> {
  format: Format;
  /** The conversation's id. */
  session: string;
  messages: readonly Message[];
  model?: string | undefined;
  /** The folder that the agent works in. Its name goes into the receipt. */
  project?: string | undefined;
  /** The names of the tools that the model is offered. Text is cut only where `jev_recall` is one. */
  tools?: readonly string[];
  receipts?: unknown;
  /** Those that jev-prune-kit saved. Unlike `receipts`, `/prune reset` takes them back. */
  kit_receipts?: unknown;
  /** Positions of messages that must stay as they are. */
  pinned?: readonly number[];
  /** Text for view to add to the system prompt. It counts only in a conversation's first request. */
  evidence?: string | undefined;
  /** Unix milliseconds. */
  now?: number;
  /** The request has no past, so every valid edit applies. */
  cold?: boolean;
  /** It goes to a summariser, and is no part of the conversation. */
  compaction?: boolean;
  /** The harness is about to compact, so the prompt cache is not worth keeping. */
  near_limit?: boolean;
  /** `arrivals` where earlier messages can no longer be changed, or `nothing` for redactions alone. */
  may_edit?: "anything" | "arrivals" | "nothing";
  /** More results will join it before it is sent, so it leaves no receipt. */
  partial?: boolean;
  /** Only replay what was sent: no new edit, and no record. */
  peek?: boolean;
}

export interface Note {
  stage: string;
  action: string;
  count?: number;
  bytes?: number;
  detail?: string;
}

/** Sizes are UTF-8 bytes of the text that the model reads. */
export interface Stats {
  bytes_before: number;
  bytes_after: number;
  stages: { name: string; sha256: string }[];
  /** By stage, with the edits that earlier requests made. */
  saved: Record<string, number>;
}

export interface Result<Message = unknown> {
  /** A new array. Messages that did not change are the snapshot's own objects. */
  messages: Message[];
  notes: Note[];
  stats: Stats;
  /** To add to the system prompt. */
  system_append?: string;
  /** To show to the user. Each is given once. */
  warnings?: string[];
}

export interface Bus {
  /** Shortens a request, and leaves `snapshot` as it was. It throws only on a bad snapshot. */
  transform<Message>(snapshot: Snapshot<Message>): Result<Message>;
  /** Answers `/prune`, with what the user typed after it. Only `assess` waits, for the evaluator. */
  command(session: string, text: string): Promise<string>;
  /** Answers the model's `jev_recall` call from the session's latest request. */
  recall(session: string, input: unknown): string;
}
