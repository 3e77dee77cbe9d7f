//! All the WASI that a stage gets: nothing to read, a stopped clock, fixed random bytes and a log.

use jev_engine::stage::runtime::LOG_LIMIT;
use wasmtime::component::types::ComponentItem;
use wasmtime::component::{Component, Linker, LinkerInstance, Resource, ResourceType, Val};
use wasmtime::{Result, StoreContextMut, bail};

use crate::instance::State;

const RANDOM_BYTES_LIMIT: u64 = 1 << 16;

/// Defines every import but the contract's own. Whatever [`answer`] does not know traps when called.
pub fn link(linker: &mut Linker<State>, component: &Component) -> Result<()> {
    let engine = linker.engine().clone();
    for (name, import) in component.component_type().imports(&engine) {
        match import.ty {
            _ if name.starts_with("jev:bus/") => {}
            ComponentItem::ComponentInstance(instance) => {
                let (mut linker, interface) =
                    (linker.instance(name)?, name.split('@').next().unwrap_or(name));
                for (member, export) in instance.exports(&engine) {
                    define(&mut linker, interface, member, export.ty)?;
                }
            }
            item => define(&mut linker.root(), "", name, item)?,
        }
    }
    Ok(())
}

fn define(
    linker: &mut LinkerInstance<State>,
    interface: &str,
    name: &str,
    item: ComponentItem,
) -> Result<()> {
    match item {
        ComponentItem::Resource(_) => linker.resource(name, ResourceType::host::<()>(), |_, _| Ok(())),
        ComponentItem::ComponentFunc(_) => {
            let (interface, function) = (interface.to_owned(), name.to_owned());
            linker.func_new(name, move |mut store, _, arguments, results| {
                let value = answer(&mut store, &interface, &function, arguments)?;
                for argument in arguments {
                    if let Val::Resource(borrowed) = argument {
                        borrowed.resource_drop(&mut store)?;
                    }
                }
                results.iter_mut().zip(value).for_each(|(result, value)| *result = value);
                Ok(())
            })
        }
        _ => Ok(()),
    }
}

fn answer(
    store: &mut StoreContextMut<State>,
    interface: &str,
    function: &str,
    arguments: &[Val],
) -> Result<Option<Val>> {
    let time = |nanoseconds| {
        Val::Record(vec![("seconds".into(), Val::U64(0)), ("nanoseconds".into(), Val::U32(nanoseconds))])
    };
    let stream_method = function.strip_prefix("[method]output-stream.");
    Ok(Some(
        match (
            interface.strip_prefix("wasi:").unwrap_or_default(),
            stream_method.unwrap_or(function),
            arguments,
        ) {
            ("cli/environment", "get-environment" | "get-arguments", _)
            | ("filesystem/preopens", "get-directories", _) => Val::List(Vec::new()),
            ("cli/environment", "initial-cwd", _)
            | ("cli/terminal-stdin" | "cli/terminal-stdout" | "cli/terminal-stderr", _, _) => {
                Val::Option(None)
            }
            ("clocks/monotonic-clock", "now", _) | ("random/random" | "random/insecure", _, []) => {
                Val::U64(0)
            }
            ("clocks/monotonic-clock", "resolution", _) => Val::U64(1),
            ("clocks/wall-clock", "now", _) => time(0),
            ("clocks/wall-clock", "resolution", _) => time(1),
            ("random/random" | "random/insecure", _, &[Val::U64(length)]) if length <= RANDOM_BYTES_LIMIT => {
                Val::List(vec![Val::U8(0); length as usize])
            }
            ("random/insecure-seed", _, _) => Val::Tuple(vec![Val::U64(0), Val::U64(0)]),
            ("cli/stdin" | "cli/stdout" | "cli/stderr", _, _) | ("io/streams", "subscribe", _) => {
                store.data_mut().count_handle()?;
                Val::Resource(Resource::<()>::new_own(0).try_into_resource_any(store)?)
            }
            ("io/streams", "check-write", _) => Val::Result(Ok(Some(Box::new(Val::U64(LOG_LIMIT as u64))))),
            ("io/streams", "flush" | "blocking-flush", _) => Val::Result(Ok(None)),
            ("io/streams", "write" | "blocking-write-and-flush", [_, Val::List(bytes)]) => {
                store.data_mut().log(
                    bytes.iter().filter_map(|byte| if let Val::U8(byte) = byte { Some(*byte) } else { None }),
                );
                Val::Result(Ok(None))
            }
            ("io/poll", "[method]pollable.ready", _) => Val::Bool(true),
            ("io/poll", "[method]pollable.block", _) => return Ok(None),
            _ => bail!("a stage may not call {interface}#{function}"),
        },
    ))
}
