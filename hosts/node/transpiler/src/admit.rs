//! What a component must be before any code is generated from it.

use anyhow::{Result, bail, ensure};
use wasmparser::{CanonicalFunction, CanonicalOption, Parser, Payload, Validator};
use wit_component::DecodedWasm;
use wit_parser::{Function, Resolve, Type, TypeDefKind, WorldItem};

use crate::guard::FEATURES;

const CONTRACT: &str = include_str!("../../../../wit/bus.wit");

/// Returns the names of the component's exports.
pub fn validate(component: &[u8]) -> Result<Vec<&str>> {
    Validator::new_with_features(FEATURES).validate_all(component)?;
    let (mut exports, mut depth) = (Vec::new(), 0);
    for payload in Parser::new(0).parse_all(component) {
        match payload? {
            Payload::Version { .. } => depth += 1,
            Payload::End(_) => depth -= 1,
            Payload::ImportSection(imports) => {
                for import in imports.into_imports() {
                    let import = import?;
                    check_name(import.module).and(check_name(import.name))?;
                }
            }
            Payload::ExportSection(section) => {
                section.into_iter().try_for_each(|export| check_name(export?.name))?
            }
            Payload::ComponentImportSection(section) => {
                section.into_iter().try_for_each(|import| check_name(import?.name.name))?;
            }
            Payload::ComponentExportSection(section) => {
                for export in section {
                    let name = export?.name.name;
                    check_name(name)?;
                    exports.extend((depth == 1).then_some(name));
                }
            }
            _ => {}
        }
    }
    Ok(exports)
}

/// The bindings cannot be generated for it, though wasmtime runs it.
pub fn has_compact_strings(component: &[u8]) -> bool {
    let functions = Parser::new(0).parse_all(component).filter_map(|payload| match payload {
        Ok(Payload::ComponentCanonicalSection(section)) => Some(section),
        _ => None,
    });
    functions.flatten().flatten().any(|function| match function {
        CanonicalFunction::Lift { options, .. } | CanonicalFunction::Lower { options, .. } => {
            options.contains(&CanonicalOption::CompactUTF16)
        }
        _ => false,
    })
}

/// Names are written into JavaScript that runs outside the sandbox, so none may end a string or comment.
fn check_name(name: &str) -> Result<()> {
    let is_plain = |byte: u8| (b' '..=b'~').contains(&byte) && !b"'\"`\\{}*".contains(&byte);
    ensure!(name.bytes().all(is_plain) && name != "__proto__", "the name {name:.60?} is not plain");
    Ok(())
}

/// The bindings follow the component's own types, so these must be the contract's.
pub fn check_fit(component: &[u8]) -> Result<()> {
    let mut ours = Resolve::default();
    let package = ours.push_str("bus.wit", CONTRACT)?;
    let DecodedWasm::Component(theirs, world) = wit_component::decode(component)? else {
        bail!("it is a WIT package");
    };
    let world = &theirs.worlds[world];
    let items =
        world.imports.iter().map(|item| (item, false)).chain(world.exports.iter().map(|item| (item, true)));
    for ((key, item), is_export) in items {
        let full_name = theirs.name_world_key(key);
        let (Some(name), WorldItem::Interface { id, .. }) = (full_name.strip_prefix("jev:bus/"), item) else {
            continue;
        };
        let known = ours.packages[package].interfaces.get(name.split('@').next().unwrap_or(name));
        let (expected, given) =
            (known.map(|&id| &ours.interfaces[id].functions), &theirs.interfaces[*id].functions);
        // It may import less than there is, and export more than is called.
        let needed = if is_export { expected } else { Some(given) };
        for function in needed.into_iter().flat_map(|functions| functions.keys()) {
            let expected = expected.and_then(|all| all.get(function)).map(|found| signature(&ours, found));
            let given = given.get(function).map(|found| signature(&theirs, found));
            ensure!(expected == given, "`{function}` of {full_name} is not as in the contract");
        }
    }
    Ok(())
}

fn signature(resolve: &Resolve, function: &Function) -> String {
    let parameters = function.params.iter().map(|parameter| ("", Some(parameter.ty)));
    members(resolve, "func", parameters.chain([("result", function.result)]))
}

fn members<'a>(
    resolve: &Resolve,
    kind: &str,
    all: impl IntoIterator<Item = (&'a str, Option<Type>)>,
) -> String {
    let member = |(name, ty): (&str, Option<Type>)| {
        format!("{name}:{}", ty.map(|ty| shape(resolve, ty)).unwrap_or_default())
    };
    format!("{kind}({})", all.into_iter().map(member).collect::<Vec<_>>().join(","))
}

/// Equal for two types of the same structure.
fn shape(resolve: &Resolve, ty: Type) -> String {
    let Type::Id(id) = ty else { return format!("{ty:?}") };
    let kind = &resolve.types[id].kind;
    let parts: Vec<(&str, Option<Type>)> = match kind {
        TypeDefKind::Type(alias) => return shape(resolve, *alias),
        TypeDefKind::Record(record) => {
            record.fields.iter().map(|field| (&*field.name, Some(field.ty))).collect()
        }
        TypeDefKind::Variant(variant) => variant.cases.iter().map(|case| (&*case.name, case.ty)).collect(),
        TypeDefKind::Enum(all) => all.cases.iter().map(|case| (&*case.name, None)).collect(),
        TypeDefKind::Flags(all) => all.flags.iter().map(|flag| (&*flag.name, None)).collect(),
        TypeDefKind::Result(result) => vec![("ok", result.ok), ("err", result.err)],
        TypeDefKind::List(inner) | TypeDefKind::Option(inner) => vec![("", Some(*inner))],
        _ => Vec::new(),
    };
    members(resolve, kind.as_str(), parts)
}
