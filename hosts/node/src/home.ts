/** The jev-wasm home: files that only their owner can read. */

import { crypto, fs, os, path } from "./builtin.js";

const EMPTY = Buffer.alloc(0);
/** Lets the request go first, and one sync serve many writes. */
const SYNC_DELAY_MS = 200;

function unlessMissing<T>(operation: () => T, otherwise: T): T {
  try {
    return operation();
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code === "ENOENT" || code === "ENOTDIR") return otherwise;
    throw error;
  }
}

function sizeOf(file: string): number {
  return fs.statSync(file, { throwIfNoEntry: false })?.size ?? 0;
}

function readFrom(file: string, offset: number): Buffer {
  // On most turns nothing is new, and this finds that out with one call and no exception.
  const size = sizeOf(file);
  if (size <= offset) return EMPTY;
  // The file may be replaced by a longer one in between. Only appended files are read from an offset.
  if (offset === 0) return fs.readFileSync(file);
  const descriptor = fs.openSync(file, "r");
  try {
    const bytes = Buffer.allocUnsafe(size - offset);
    return bytes.subarray(0, fs.readSync(descriptor, bytes, 0, bytes.length, offset));
  } finally {
    fs.closeSync(descriptor);
  }
}

function appendTo(file: string, bytes: Uint8Array): true {
  fs.appendFileSync(file, bytes, { mode: 0o600 });
  return true;
}

export class Home {
  readonly #root: string;
  readonly #unsynced = new Set<string>();

  constructor(root: string) {
    this.#root = path.resolve(root);
  }

  static locate(variable = "JEV_WASM_HOME", folder = "wasm"): Home {
    return new Home(process.env[variable] || path.join(os().homedir(), ".jev", folder));
  }

  list(): string[] {
    return unlessMissing(() => fs.readdirSync(this.#root), []);
  }

  read(name: string, offset: number): Buffer {
    return unlessMissing(() => readFrom(this.#file(name), offset), EMPTY);
  }

  size(name: string): number {
    return sizeOf(this.#file(name));
  }

  append(name: string, bytes: Uint8Array): void {
    const isDone = unlessMissing(() => appendTo(this.#file(name), bytes), false);
    if (!isDone) appendTo(this.#prepare(name), bytes);
  }

  replace(name: string, bytes: Uint8Array): void {
    const named = this.#prepare(name);
    // A config.toml that links into someone's dotfiles stays a link.
    const file = unlessMissing(() => fs.realpathSync(named), named);
    const draft = path.join(path.dirname(file), `.tmp${crypto().randomUUID()}`);
    try {
      fs.writeFileSync(draft, bytes, { mode: 0o600, flag: "wx", flush: true });
      fs.renameSync(draft, file);
    } finally {
      fs.rmSync(draft, { force: true });
    }
  }

  /** A failure leaves the file as it would be without this, for the system to write in its own time. */
  syncSoon(name: string): void {
    if (this.#unsynced.has(name)) return;
    this.#unsynced.add(name);
    const sync = (): void => {
      this.#unsynced.delete(name);
      fs.open(this.#file(name), "r", (error, file) => error ?? fs.fdatasync(file, () => fs.close(file, () => {})));
    };
    setTimeout(sync, SYNC_DELAY_MS).unref();
  }

  remove(name: string): void {
    unlessMissing(() => fs.unlinkSync(this.#file(name)), undefined);
  }

  /** JSON, with each file's name, size and time. */
  files(folder: string): string {
    const files = unlessMissing(() => fs.readdirSync(this.#file(folder)), []).flatMap((name) => {
      const file = fs.lstatSync(this.#file(`${folder}/${name}`), { throwIfNoEntry: false });
      return file?.isFile() ? [{ name, size: file.size, modified: Math.max(0, Math.floor(file.mtimeMs)) }] : [];
    });
    return JSON.stringify(files);
  }

  /** Creates a lock file that names this process, or else gives the age of the one that is there. */
  lock(name: string): number | undefined {
    const file = this.#prepare(name);
    try {
      return void fs.writeFileSync(file, String(process.pid), { mode: 0o600, flag: "wx" });
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== "EEXIST") throw error;
      return unlessMissing(() => Date.now() - fs.statSync(file).mtimeMs, 0);
    }
  }

  isRunning(id: number): boolean {
    try {
      return id > 0 && process.kill(id, 0);
    } catch (error) {
      return (error as NodeJS.ErrnoException).code === "EPERM";
    }
  }

  #file(name: string): string {
    return `${this.#root}/${name}`;
  }

  #prepare(name: string): string {
    const file = this.#file(name);
    fs.mkdirSync(path.dirname(file), { recursive: true, mode: 0o700 });
    return file;
  }
}
