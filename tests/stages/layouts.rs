//! The JavaScript host lays out the contract's types by hand. Here wit-parser says where each byte belongs.

use std::fmt::Debug;

use jev_engine::contract::{
    Answer, Body, Item, Manifest, Marks, Need, Preview, Proposal, Session, Span, Status, ToolCall, ToolKind,
    ToolResult, Turn,
};
use wit_parser::{Function, Int, Resolve, SizeAlign, Type, TypeDefKind};

use crate::abi::{Encoding, Image, Lift, Lower, Reader};

/// More than any type has cases.
const LIST_LENGTH: usize = 7;

struct Contract {
    resolve: Resolve,
    sizes: SizeAlign,
}

/// What lies within a value of one type.
enum Shape {
    /// Each with its name and its offset.
    Fields(Vec<(String, usize, Type)>),
    /// With the offset of their payloads.
    Cases(Vec<(String, Option<Type>)>, usize),
    Flags(Vec<String>),
    List(Type),
    Plain(Type),
}

fn word(memory: &[u8], at: usize) -> usize {
    u32::from_le_bytes(memory[at..at + 4].try_into().unwrap()) as usize
}

impl Contract {
    fn new() -> Contract {
        let (mut resolve, mut sizes) = (Resolve::default(), SizeAlign::default());
        resolve.push_source("bus.wit", include_str!("../../wit/bus.wit")).unwrap();
        sizes.fill(&resolve);
        Contract { resolve, sizes }
    }

    fn function(&self, name: &str) -> &Function {
        self.resolve.interfaces.iter().find_map(|(_, interface)| interface.functions.get(name)).unwrap()
    }

    fn size(&self, ty: Type) -> usize {
        self.sizes.size(&ty).size_wasm32()
    }

    fn fields<'a>(
        &self,
        fields: impl Iterator<Item = (&'a str, &'a Type)> + Clone,
    ) -> Vec<(String, usize, Type)> {
        let offsets = self.sizes.field_offsets(fields.clone().map(|(_, ty)| ty));
        fields
            .zip(offsets)
            .map(|((name, _), (offset, ty))| (name.into(), offset.size_wasm32(), *ty))
            .collect()
    }

    fn shape(&self, ty: Type) -> Shape {
        let Type::Id(id) = ty else { return Shape::Plain(ty) };
        let cases: Vec<(&str, Option<Type>)> = match &self.resolve.types[id].kind {
            TypeDefKind::Type(alias) => return self.shape(*alias),
            TypeDefKind::List(element) => return Shape::List(*element),
            TypeDefKind::Flags(all) => {
                return Shape::Flags(all.flags.iter().map(|flag| flag.name.clone()).collect());
            }
            TypeDefKind::Record(record) => {
                return Shape::Fields(
                    self.fields(record.fields.iter().map(|field| (&*field.name, &field.ty))),
                );
            }
            TypeDefKind::Variant(variant) => {
                variant.cases.iter().map(|case| (&*case.name, case.ty)).collect()
            }
            TypeDefKind::Enum(all) => all.cases.iter().map(|case| (&*case.name, None)).collect(),
            TypeDefKind::Option(value) => vec![("none", None), ("some", Some(*value))],
            TypeDefKind::Result(result) => vec![("ok", result.ok), ("err", result.err)],
            other => panic!("the host has no layout for a {}", other.as_str()),
        };
        let payload =
            self.sizes.payload_offset(Int::U8, cases.iter().map(|(_, ty)| ty.as_ref())).size_wasm32();
        Shape::Cases(cases.into_iter().map(|(name, ty)| (name.into(), ty)).collect(), payload)
    }

    /// The names and values at `at`, in order.
    fn read(&self, memory: &[u8], at: usize, ty: Type, words: &mut Vec<String>) {
        match self.shape(ty) {
            Shape::Fields(fields) => {
                for (name, offset, ty) in fields {
                    words.push(name);
                    self.read(memory, at + offset, ty, words);
                }
            }
            Shape::Cases(cases, payload) => {
                let (name, ty) = &cases[usize::from(memory[at])];
                words.push(name.clone());
                ty.iter().for_each(|&ty| self.read(memory, at + payload, ty, words));
            }
            Shape::Flags(names) => {
                words.extend(
                    (0..).zip(names).flat_map(|(bit, name)| [name, (memory[at] >> bit & 1 == 1).to_string()]),
                );
            }
            Shape::List(ty) => {
                let starts = (word(memory, at)..).step_by(self.size(ty)).take(word(memory, at + 4));
                starts.for_each(|start| self.read(memory, start, ty, words));
            }
            Shape::Plain(plain) => words.push(match plain {
                Type::String => {
                    str::from_utf8(&memory[word(memory, at)..][..word(memory, at + 4)]).unwrap().into()
                }
                Type::Bool => (memory[at] == 1).to_string(),
                Type::F64 => f64::from_le_bytes(memory[at..at + 8].try_into().unwrap()).to_string(),
                _ => word(memory, at).to_string(),
            }),
        }
    }

    /// Writes a value at `at`. Its numbers and strings tell their places, and `choice` picks its cases.
    fn invent(&self, memory: &mut Vec<u8>, at: usize, ty: Type, choice: usize) {
        let mut allocate = |size: usize, count: usize| {
            let start = memory.len().next_multiple_of(8);
            memory.resize(start + size * count, b'a' + (at % 26) as u8);
            memory[at..at + 8]
                .copy_from_slice([start, count].map(|number| (number as u32).to_le_bytes()).as_flattened());
            start
        };
        match self.shape(ty) {
            Shape::Fields(fields) => {
                (choice..)
                    .zip(fields)
                    .for_each(|(choice, (_, offset, ty))| self.invent(memory, at + offset, ty, choice));
            }
            Shape::Cases(cases, payload) => {
                memory[at] = (choice % cases.len()) as u8;
                cases[choice % cases.len()]
                    .1
                    .iter()
                    .for_each(|&ty| self.invent(memory, at + payload, ty, choice / 2));
            }
            Shape::Flags(names) => memory[at] = 1 << (choice % names.len()),
            Shape::List(ty) => {
                let start = allocate(self.size(ty), LIST_LENGTH);
                (0..LIST_LENGTH)
                    .for_each(|choice| self.invent(memory, start + choice * self.size(ty), ty, choice));
            }
            Shape::Plain(Type::String) => _ = allocate(1, 1 + at % 5),
            Shape::Plain(Type::Bool) => memory[at] = choice as u8 % 2,
            Shape::Plain(_) => memory[at..at + 4].copy_from_slice(&(at as u32).to_le_bytes()),
        }
    }
}

/// Rust also prints the names of types, so it may say more than the contract does.
#[track_caller]
fn assert_says(value: &impl Debug, words: &[String]) {
    let plain = |word: &str| word.to_ascii_lowercase().replace(['-', '_'], "");
    let printed = format!("{value:?}");
    let mut said = printed.split(|character| " (){}[]:,\"".contains(character)).map(plain);
    for word in words {
        assert!(said.any(|said| said == plain(word)), "{word} is out of place in {printed}\nfrom {words:?}");
    }
}

#[track_caller]
fn check_arguments(function: &str, arguments: impl Lower + Debug) {
    let (contract, Image { mut bytes, blocks, words: size, .. }) =
        (Contract::new(), Image::of(&arguments, Encoding::Utf8));
    for &[start, _, align, pointer] in blocks.as_chunks().0 {
        assert!(start.is_multiple_of(align));
        bytes[pointer as usize..][..4].copy_from_slice(&start.to_le_bytes());
    }
    let (parameters, mut words) = (&contract.function(function).params, Vec::new());
    for (_, offset, ty) in contract.fields(parameters.iter().map(|parameter| ("", &parameter.ty))) {
        contract.read(&bytes, offset, ty, &mut words);
    }
    assert_eq!(
        4 * size,
        contract.sizes.record(parameters.iter().map(|parameter| &parameter.ty)).size.size_wasm32()
    );
    assert_says(&arguments, &words);
    // Lists that came out empty would pass so far.
    let strings = format!("{arguments:?}");
    assert!(strings.split('"').skip(1).step_by(2).all(|string| words.iter().any(|word| word == string)));
}

#[track_caller]
fn check_answer<T: Lift + Debug>(function: &str) {
    let contract = Contract::new();
    let ty = contract.function(function).result.unwrap();
    for choice in 0..LIST_LENGTH {
        let (mut memory, mut words) = (vec![0; contract.size(ty)], Vec::new());
        contract.invent(&mut memory, 0, ty, choice);
        contract.read(&memory, 0, ty, &mut words);
        let copy = |at: std::ops::Range<u32>| memory[at.start as usize..at.end as usize].to_vec();
        assert_says(&Reader::answer::<T>(&copy, memory.len() as u32, 0, Encoding::Utf8).unwrap(), &words);
    }
}

#[test]
fn arguments_lie_where_the_contract_puts_them() {
    let kinds = [ToolKind::Read, ToolKind::Search, ToolKind::Shell, ToolKind::Write, ToolKind::Other];
    let call = |kind| {
        Body::Call(ToolCall {
            tool: "tool1".into(),
            kind,
            paths: vec!["path1".into()],
            digest: "digest1".into(),
        })
    };
    let results = [(Some(3), Status::Ok), (None, Status::Error), (Some(4), Status::Unknown)];
    let bodies = [Body::System, Body::User, Body::Prose, Body::Opaque].into_iter().chain(kinds.map(call));
    let bodies = bodies.chain(results.map(|(call, status)| Body::Result(ToolResult { call, status })));
    let item = |(at, body): (u32, Body)| Item {
        message: 100 + at,
        key: format!("key{at}"),
        id: at.is_multiple_of(2).then(|| format!("id{at}")),
        body,
        size: 200 + at,
        joins: vec![300 + at, 400 + at],
        editable: at.is_multiple_of(3),
    };
    let span = |item| Span { item, start: item + 1, end: item + 2 };
    let marks = |item| Marks {
        item,
        hidden: vec![span(10), span(20)],
        needed: vec![Need { span: span(30), by: span(40) }; 2],
    };
    let turn = Turn {
        keep: 1,
        items: (0..).zip(bodies).map(item).collect(),
        frontier: 2,
        marks: vec![marks(5), marks(6)],
        approvals: Some(vec!["approval1".into()]),
        recall_tool: Some("recall1".into()),
        bound: true,
    };
    check_arguments("advance", turn);
    check_arguments(
        "open",
        Session { id: "id1".into(), format: "format1".into(), settings: "settings1".into() },
    );
    check_arguments("plan", (String::from("goal1"), true));
    let answers =
        [Some(0.25), None, Some(0.5)].map(|probability| Answer { name: "name1".into(), probability });
    check_arguments("approve", (String::from("plan1"), answers.to_vec()));
}

#[test]
fn answers_are_read_from_where_the_contract_puts_them() {
    check_answer::<Manifest>("describe");
    check_answer::<Result<(), String>>("open");
    check_answer::<Result<Proposal, String>>("advance");
    check_answer::<Result<Preview, String>>("plan");
    check_answer::<Result<String, String>>("approve");
}

#[test]
fn a_string_in_utf16_is_counted_in_its_units() {
    let Image { mut bytes, blocks, .. } = Image::of(&String::from("é🏺"), Encoding::Utf16);
    assert_eq!((word(&bytes, 4), &blocks[1..]), (3, &[6, 2, 0][..]));
    bytes[..4].copy_from_slice(&blocks[0].to_le_bytes());
    let copy = |at: std::ops::Range<u32>| bytes[at.start as usize..at.end as usize].to_vec();
    assert_eq!(Reader::answer(&copy, bytes.len() as u32, 0, Encoding::Utf16), Ok(String::from("é🏺")));
}
