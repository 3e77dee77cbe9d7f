//! Makes the generated JavaScript the body of a function that `sandbox.ts` calls.
//!
//! What stays links the component and serves its imports. The contract's exports only say where their
//! core functions are, because the engine lays out their arguments and reads their answers itself.
//!
//! This leans on the exact text that js-component-bindgen writes, so its version is pinned.

use anyhow::{Context, Result};

const IMPORT_ENTRY: &str = "function _lowerImportBackwardsCompat(args) {";
/// The general path makes two tasks and their promises for each call, and this one is made for each item.
const TEXT_SHORTCUT: &str = r"if (args.isText ??= /^jev:bus\/transcript@.*#text$/.test(args.importFn.fnName)) {
_checkMayLeave(args.componentIdx);
return lowerText(args.getMemoryFn(), args.getReallocFn(), arguments[1], arguments[2]);
}
";
/// A stage may export more, which is never called.
const CONTRACT_EXPORTS: [(&str, &str); 5] = [
    ("jev:bus/stage", "describe"),
    ("jev:bus/stage", "open"),
    ("jev:bus/stage", "advance"),
    ("jev:bus/review", "plan"),
    ("jev:bus/review", "approve"),
];
const EXPORT_START: &str = "const hostProvided = false;";
const EXPORT_END: [&str; 6] = [
    "if (!task.isExited()) { task.exit({ skipExclusiveLockCheck: true }); }",
    "throw err;",
    "}",
    "},",
    "});",
    "}",
];
/// Imports need a running task. Calls are never nested or resumed, so one for each instance will do.
const CORE_EXPORT: &str = r"const _tasks = [];
function _coreExport(componentIdx, parts) {
if (!_tasks[componentIdx]) {
const { task, taskID, threadID } = createNewCurrentImplicitThread({ componentIdx, isAsync: false, isManualAsync: false, errHandling: 'none', callingWasmExport: true });
task.setCalleeIsAsync(false);
task.setFuncTypeIsAsync(false);
task.enterSync();
_tasks[componentIdx] = { threadID, taskID, componentIdx };
}
const enter = () => { CURRENT_TASK_META.current = CURRENT_TASK_META[componentIdx] = _tasks[componentIdx]; };
return { ...parts, enter, state: getOrCreateAsyncState(componentIdx) };
}
";

/// The body takes `charge`, to call with the size of each list before it is read, a `TextDecoder`
/// that does the same for strings, and `lowerText`. It returns `instantiate`.
pub fn adapt(source: &str) -> Result<String> {
    let lines = Vec::from_iter(source.lines().map(str::trim_start).filter(|line| !line.is_empty()));
    let (mut body, mut element_size, mut rest) = (String::from("\"use strict\";\n"), 1, &lines[..]);
    while let [line, following @ ..] = rest {
        if let Some(export) = contract_export(rest) {
            body += &core_export(export).context("its exports are lifted in a way that is not supported")?;
            rest = &rest[export.len()..];
            continue;
        }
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
        } else if line.starts_with("export function instantiate(") {
            body += CORE_EXPORT;
        }
        rest = following;
    }
    Ok(body + "return instantiate;\n")
}

/// If one of the contract's functions starts here, the rest of its lines.
fn contract_export<'a>(lines: &'a [&'a str]) -> Option<&'a [&'a str]> {
    (*lines.first()? == EXPORT_START).then_some(())?;
    let length = lines.windows(EXPORT_END.len()).position(|end| end == EXPORT_END)? + EXPORT_END.len();
    let export = &lines[..length];
    let logged = export.iter().find_map(|line| line.strip_prefix("_debugLog('[iface=\""))?;
    let (interface, function) = (logged.split('@').next()?, logged.split('"').nth(2)?);
    CONTRACT_EXPORTS.contains(&(interface, function)).then_some(export)
}

/// The new end of that function. It returns what `sandbox.ts` calls an `Export`.
fn core_export(export: &[&str]) -> Option<String> {
    let text = export.concat();
    let named = |before: &str, prefix: &str| {
        let after = text.split_once(&format!("{before}{prefix}"))?.1;
        Some(format!("{prefix}{}", after.split([',', '(', ')', '\'']).next()?))
    };
    let (instance, core) = (named("componentIdx: ", "")?, named("entryFnName: '", "")?);
    let memory = named("task.setReturnMemory((() => ", "memory")?;
    let [allocate, release] = [named("result = ", "realloc"), named("try {", "postReturn")]
        .map(|name| name.unwrap_or_else(|| "undefined".into()));
    let is_utf16 = text.contains("utf16Decoder.decode(");
    let parts = format!("core: {core}, memory: {memory}, allocate: {allocate}, release: {release}");
    Some(format!("return _coreExport({instance}, {{ {parts}, isUtf16: {is_utf16} }});\n}}\n"))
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
