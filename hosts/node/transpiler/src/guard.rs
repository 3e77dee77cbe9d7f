//! Adds to a core module the checks that a JavaScript runtime cannot make from outside.
//!
//! The module gains a fuel counter and three imports, which `sandbox.ts` supplies. They stop it by
//! throwing, which it cannot catch: validation has refused the exception instructions.

use std::convert::Infallible;

use serde::Serialize;
use wasm_encoder::reencode::{self, Reencode, utils};
use wasm_encoder::{
    BlockType, CodeSection, ConstExpr, EntityType, Function, GlobalSection, GlobalType, ImportSection,
    Module, SectionId, TypeSection, ValType,
};
use wasmparser::{FunctionBody, Operator, Parser, Payload, TypeRef, WasmFeatures};

/// As in the native host. The guard relies on the absence of exceptions, which could catch its
/// refusals, of garbage-collected objects, which no memory holds, and of threads, which can wait.
pub const FEATURES: WasmFeatures = WasmFeatures::WASM2
    .difference(WasmFeatures::GC_TYPES)
    .union(WasmFeatures::COMPONENT_MODEL)
    .union(WasmFeatures::EXTENDED_CONST)
    .union(WasmFeatures::FUNCTION_REFERENCES)
    .union(WasmFeatures::MULTI_MEMORY)
    .union(WasmFeatures::TAIL_CALL);

pub const IMPORT_MODULE: &str = "jev:guard";
/// Names and parameter counts. All take and return `i32`.
const IMPORTS: [(&str, usize); 3] = [("refuel", 0), ("reserve", 2), ("settle", 1)];
const REFUEL: u32 = 0;
const RESERVE: u32 = 1;
const SETTLE: u32 = 2;
/// What `reserve` is asked for.
const PAGES: i32 = 0;
const ELEMENTS: i32 = 1;

type Outcome = Result<(), reencode::Error<Infallible>>;

/// What each instance of a module holds from its start.
#[derive(Default, Serialize)]
pub struct Footprint {
    memories: u32,
    pages: u64,
    elements: u64,
}

/// How many of each the module had, and so where ours begin.
#[derive(Default)]
struct Guard {
    types: u32,
    imported_functions: u32,
    globals: u32,
    /// The last of the three sections that we extend to have been written.
    extended: u8,
}

pub fn guard(wasm: &[u8]) -> anyhow::Result<(Vec<u8>, Footprint)> {
    let (mut guard, mut footprint) = (Guard::default(), Footprint::default());
    for payload in Parser::new(0).parse_all(wasm) {
        match payload? {
            Payload::TypeSection(groups) => {
                for group in groups {
                    guard.types += group?.types().len() as u32;
                }
            }
            Payload::ImportSection(imports) => {
                for import in imports.into_imports() {
                    let import = import?;
                    anyhow::ensure!(import.module != IMPORT_MODULE, "it imports from {IMPORT_MODULE}");
                    guard.imported_functions += u32::from(matches!(import.ty, TypeRef::Func(_)));
                    guard.globals += u32::from(matches!(import.ty, TypeRef::Global(_)));
                }
            }
            Payload::GlobalSection(globals) => guard.globals += globals.count(),
            Payload::MemorySection(memories) => {
                for memory in memories {
                    footprint.memories += 1;
                    footprint.pages += memory?.initial;
                }
            }
            Payload::TableSection(tables) => {
                for table in tables {
                    footprint.elements += table?.ty.initial;
                }
            }
            _ => {}
        }
    }
    let mut module = Module::new();
    guard.parse_core_module(&mut module, Parser::new(0), wasm).map_err(|error| anyhow::anyhow!("{error}"))?;
    Ok((module.finish(), footprint))
}

impl Guard {
    fn add_types(&mut self, section: &mut TypeSection) {
        for (_, parameters) in IMPORTS {
            section.ty().function(vec![ValType::I32; parameters], [ValType::I32]);
        }
        self.extended = SectionId::Type as u8;
    }

    fn add_imports(&mut self, section: &mut ImportSection) {
        for (ty, (name, _)) in (self.types..).zip(IMPORTS) {
            section.import(IMPORT_MODULE, name, EntityType::Function(ty));
        }
        self.extended = SectionId::Import as u8;
    }

    /// The fuel, and a place for the length of a bulk operation.
    fn add_globals(&mut self, section: &mut GlobalSection) {
        let counter = GlobalType { val_type: ValType::I32, mutable: true, shared: false };
        section.global(counter, &ConstExpr::i32_const(0)).global(counter, &ConstExpr::i32_const(0));
        self.extended = SectionId::Global as u8;
    }

    fn import(&self, which: u32) -> u32 {
        self.imported_functions + which
    }

    /// Takes from the fuel what `cost` puts on the stack, and asks for more when none is left.
    fn burn(&self, function: &mut Function, cost: impl FnOnce(&mut Function)) {
        let fuel = self.globals;
        function.instructions().global_get(fuel);
        cost(function);
        function.instructions().i32_sub().global_set(fuel);
        function.instructions().global_get(fuel).i32_const(0).i32_lt_s().if_(BlockType::Empty);
        function.instructions().call(self.import(REFUEL)).global_set(fuel).end();
    }

    /// A unit of fuel for four bytes or elements. The length stays on the stack.
    fn burn_for_length(&self, function: &mut Function) {
        let length = self.globals + 1;
        function.instructions().global_set(length);
        self.burn(function, |function| {
            _ = function.instructions().global_get(length).i32_const(2).i32_shr_u()
        });
        function.instructions().global_get(length);
    }
}

/// In bytes, in the order of their starts.
fn loop_sizes(body: &FunctionBody) -> wasmparser::Result<Vec<usize>> {
    let (mut loops, mut open) = (Vec::new(), Vec::new());
    for operator in body.get_operators_reader()?.into_iter_with_offsets() {
        match operator? {
            (Operator::Loop { .. }, offset) => {
                open.push(Some(loops.len()));
                loops.push(offset..body.range().end);
            }
            (Operator::Block { .. } | Operator::If { .. }, _) => open.push(None),
            (Operator::End, offset) => open.pop().flatten().into_iter().for_each(|at| loops[at].end = offset),
            _ => {}
        }
    }
    Ok(loops.iter().map(|code| (code.end - code.start) as usize).collect())
}

impl Reencode for Guard {
    type Error = Infallible;

    fn function_index(&mut self, index: u32) -> Result<u32, reencode::Error<Infallible>> {
        Ok(if index < self.imported_functions { index } else { index + IMPORTS.len() as u32 })
    }

    fn parse_type_section(&mut self, types: &mut TypeSection, old: wasmparser::TypeSectionReader) -> Outcome {
        utils::parse_type_section(self, types, old).map(|()| self.add_types(types))
    }

    fn parse_import_section(
        &mut self,
        imports: &mut ImportSection,
        old: wasmparser::ImportSectionReader,
    ) -> Outcome {
        utils::parse_import_section(self, imports, old).map(|()| self.add_imports(imports))
    }

    fn parse_global_section(
        &mut self,
        globals: &mut GlobalSection,
        old: wasmparser::GlobalSectionReader,
    ) -> Outcome {
        utils::parse_global_section(self, globals, old).map(|()| self.add_globals(globals))
    }

    /// Writes the sections that we extend and the module lacks.
    fn intersperse_section_hook(
        &mut self,
        module: &mut Module,
        _: Option<SectionId>,
        next: Option<SectionId>,
    ) -> Outcome {
        let next = next.map_or(u8::MAX, |next| next as u8);
        let is_due = |guard: &Guard, id: SectionId| guard.extended < id as u8 && (id as u8) < next;
        if is_due(self, SectionId::Type) {
            let mut types = TypeSection::new();
            self.add_types(&mut types);
            module.section(&types);
        }
        if is_due(self, SectionId::Import) {
            let mut imports = ImportSection::new();
            self.add_imports(&mut imports);
            module.section(&imports);
        }
        if is_due(self, SectionId::Global) {
            let mut globals = GlobalSection::new();
            self.add_globals(&mut globals);
            module.section(&globals);
        }
        Ok(())
    }

    fn parse_custom_section(&mut self, _: &mut Module, _: wasmparser::CustomSectionReader) -> Outcome {
        Ok(())
    }

    fn parse_function_body(&mut self, code: &mut CodeSection, body: FunctionBody) -> Outcome {
        let mut function = self.new_function_with_parsed_locals(&body)?;
        // A call pays for all of the function's code, and each round of a loop for all of that loop's.
        let code_of =
            |bytes: usize| move |function: &mut Function| _ = function.instructions().i32_const(bytes as i32);
        self.burn(&mut function, code_of(body.as_bytes().len()));
        let mut loop_sizes = loop_sizes(&body)?.into_iter();
        for operator in body.get_operators_reader()? {
            let operator = operator?;
            let is_loop = matches!(operator, Operator::Loop { .. });
            let grows = match operator {
                Operator::MemoryGrow { .. } => Some(PAGES),
                Operator::TableGrow { .. } => Some(ELEMENTS),
                Operator::MemoryFill { .. }
                | Operator::MemoryCopy { .. }
                | Operator::MemoryInit { .. }
                | Operator::TableFill { .. }
                | Operator::TableCopy { .. }
                | Operator::TableInit { .. } => {
                    self.burn_for_length(&mut function);
                    None
                }
                _ => None,
            };
            if let Some(unit) = grows {
                function.instructions().i32_const(unit).call(self.import(RESERVE));
            }
            function.instruction(&self.instruction(operator)?);
            if grows.is_some() {
                function.instructions().call(self.import(SETTLE));
            }
            if is_loop {
                self.burn(&mut function, code_of(loop_sizes.next().expect("each loop was measured")));
            }
        }
        code.function(&function);
        Ok(())
    }
}
