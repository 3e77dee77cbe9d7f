//! Makes the generated JavaScript the body of a function that `sandbox.ts` calls.
//!
//! This leans on the exact text that js-component-bindgen writes, so its version is pinned, and
//! the tests have an oversized answer of each kind.

const IMPORT_ENTRY: &str = "function _lowerImportBackwardsCompat(args) {";
/// The general path makes two tasks and their promises for each call, and this one is made for each item.
const TEXT_SHORTCUT: &str = r"if (/^jev:bus\/transcript@.*#text$/.test(args.importFn.fnName)) {
_checkMayLeave(args.componentIdx);
return lowerText(args.getMemoryFn(), args.getReallocFn(), arguments[1], arguments[2]);
}
";

/// The body takes `charge`, to call with the size of each list before it is read, a `TextDecoder`
/// that does the same for strings, and `lowerText`. It returns `instantiate`.
pub fn adapt(source: &str) -> String {
    let (mut body, mut element_size) = (String::from("\"use strict\";\n"), 1);
    for line in source.lines().map(str::trim_start).filter(|line| !line.is_empty()) {
        element_size = checked_element_size(line).unwrap_or(element_size);
        if let Some(list) = lifted_list(line) {
            body += &format!("charge(len{list} * {element_size});\n");
        }
        // Reading the environment on every call is slow, and the log would hold transcript text.
        let line = line.replace("!globalThis?.process?.env?.JCO_DEBUG", "true");
        body += line.strip_prefix("export ").unwrap_or(&line);
        body.push('\n');
        if line == IMPORT_ENTRY {
            body += TEXT_SHORTCUT;
        }
    }
    body + "return instantiate;\n"
}

/// From the bounds check that precedes each list.
fn checked_element_size(line: &str) -> Option<u32> {
    let (check, _) = line.split_once(")) throw new WebAssemblyRuntimeError(")?;
    check.rsplit_once(" / ")?.1.parse().ok().filter(|&size| size > 0)
}

/// The number in the names of a list that this line starts to read from the stage's memory.
fn lifted_list(line: &str) -> Option<u32> {
    let (number, value) = line.strip_prefix("var result")?.split_once(" = ")?;
    number.parse().ok().filter(|_| value == "[];" || value.contains(".buffer.slice("))
}
