/** Reads what the transpiler writes: a line of JSON, the bindings, then each core module. */

export interface Footprint {
  memories: number;
  pages: number;
  elements: number;
}

interface Header {
  sha256: string;
  bindings: number;
  modules: (Footprint & { name: string; size: number })[];
}

export interface CoreModule extends Footprint {
  compiled: WebAssembly.Module;
}

export interface Bundle {
  /** Of the component that it was made from. */
  sha256: string;
  bindings: string;
  modules: Map<string, CoreModule>;
}

export function readBundle(bytes: Buffer): Bundle {
  let at = 0;
  const take = (size: number) => bytes.subarray(at, (at += size)) as Buffer<ArrayBuffer>;
  const header = JSON.parse(take(bytes.indexOf("\n") + 1).toString()) as Header;
  const bindings = take(header.bindings).toString();
  const modules = header.modules.map(
    ({ name, size, ...footprint }) => [name, { ...footprint, compiled: new WebAssembly.Module(take(size)) }] as const,
  );
  return { sha256: header.sha256, bindings, modules: new Map(modules) };
}
