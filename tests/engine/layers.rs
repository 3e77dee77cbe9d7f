//! The engine's folders import only those that `lib.rs` names before them.

use std::fs;

use jev_testing::repository;

/// The names that follow `crate::`, and those that enough `super::` would reach from a file at this depth.
fn imported(source: &str, depth: usize) -> Vec<&str> {
    let climb = "super::".repeat(depth);
    let paths = source.split("crate::").skip(1).chain(source.split(&climb).skip(1).collect::<Vec<_>>());
    let is_name = |character: char| character.is_alphanumeric() || character == '_';
    let first_name = |path| str::split(path, |character| !is_name(character)).next().unwrap();
    let names = |path| match str::strip_prefix(path, '{') {
        Some(group) => group.split(';').next().unwrap().split(',').map(str::trim).map(first_name).collect(),
        None => vec![first_name(path)],
    };
    paths.flat_map(names).collect()
}

#[test]
fn each_folder_imports_only_those_before_it() {
    let root = repository("engine/src");
    let lib = fs::read_to_string(root.join("lib.rs")).unwrap();
    let order =
        Vec::from_iter(lib.lines().filter_map(|line| line.strip_prefix("pub mod ")?.strip_suffix(';')));
    assert_eq!(root.read_dir().unwrap().count(), order.len() + 1, "only lib.rs lies beside the folders");
    assert_eq!(order.last(), Some(&"compat"));
    for (place, folder) in order.iter().enumerate() {
        let files = walkdir::WalkDir::new(root.join(folder)).into_iter().map(Result::unwrap);
        for file in files.filter(|file| file.file_type().is_file()) {
            let source = fs::read_to_string(file.path()).unwrap();
            let depth = file.depth() + usize::from(file.file_name() != "mod.rs");
            let later = imported(&source, depth).into_iter().find(|name| order[place + 1..].contains(name));
            assert_eq!(later, None, "{} imports a later folder", file.path().display());
        }
    }
}

#[test]
fn every_spelling_of_an_import_is_seen() {
    let source = "use crate::bus::Bus; use crate::{Error, turn::recall}; use super::super::review;";
    assert_eq!(imported(source, 2), ["bus", "Error", "turn", "review"]);
}
