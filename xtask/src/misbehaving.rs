//! Assembles the components in tests/fixtures/misbehaving, which do what no compiler would emit.

use anyhow::{Context, Result};
use wit_component::{ComponentEncoder, StringEncoding, embed_component_metadata};
use wit_parser::Resolve;
use xshell::Shell;

/// Leaves them in `target/misbehaving`.
pub fn build(sh: &Shell) -> Result<()> {
    let source = crate::root().join("tests/fixtures/misbehaving");
    let contract = sh.read_file(crate::root().join("wit/bus.wit"))?;
    let frame = sh.read_file(source.join("frame.wat"))?;
    for case in sh.read_file(source.join("cases.wat"))?.split("\n;;; ").skip(1) {
        let (name, fields) = case.split_once('\n').context("a case has no body")?;
        let describing = if fields.contains("$describing") { "" } else { "(func $describing)" };
        // Imports must come first, and the frame's memory must be the first memory.
        let (imports, rest): (Vec<_>, Vec<_>) = fields.lines().partition(|line| line.starts_with("(import"));
        let text = format!("(module {}\n{frame}{}\n{describing})", imports.join("\n"), rest.join("\n"));
        let mut module = wat::parse_str(text).with_context(|| name.to_owned())?;
        let mut resolve = Resolve::new();
        let extra = if fields.contains("#ping") { "ping: func() -> u32;" } else { "" };
        resolve
            .push_str("bus.wit", &contract.replace("describe: func", &format!("{extra} describe: func")))?;
        let package = resolve.push_file(source.join("world.wit"))?;
        let world = resolve.select_world(&[package], None)?;
        let encoding = match name {
            "utf16" => StringEncoding::UTF16,
            "latin1" => StringEncoding::CompactUTF16,
            _ => StringEncoding::UTF8,
        };
        embed_component_metadata(&mut module, &resolve, world, encoding)?;
        let component = ComponentEncoder::default().validate(true).module(&module)?.encode()?;
        sh.write_file(crate::target().join(format!("misbehaving/{name}.wasm")), component)?;
    }
    Ok(())
}
