//! `--help` and completions.

use jev_testing::Scratch;

/// Every command's words, with its help.
fn commands(scratch: &Scratch, words: &[&str]) -> Vec<(String, String)> {
    let help = scratch.run(&[words, &["--help"]].concat()).ok().to_owned();
    let listed =
        help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let names =
        listed.filter(|line| !line.starts_with("   ")).filter_map(|line| line.split_whitespace().next());
    let below =
        names.filter(|name| *name != "help").flat_map(|name| commands(scratch, &[words, &[name]].concat()));
    below.chain([(words.join(" "), help.clone())]).collect()
}

#[test]
fn every_command_ends_its_help_with_examples_that_parse() {
    let (all, mut faults) = (commands(&Scratch::new(), &[]), Vec::new());
    assert!(all.iter().any(|(name, _)| name == "stage add"));
    for (name, help) in all {
        let examples = help.split_once("\nExamples:\n").unwrap_or_default().1;
        if !examples.contains(&format!("jev-wasm {name}")) {
            faults.push(format!("`{name}` has no example"));
        }
        for line in examples.lines().filter_map(|line| line.rfind("jev-wasm ").map(|at| &line[at..])) {
            let words = shlex::split(line).unwrap_or_else(|| panic!("{line}"));
            let words = words.into_iter().take_while(|word| !["|", "<", ">", "&", "&&"].contains(&&**word));
            if let Err(error) = jev_wasm::command().try_get_matches_from(words) {
                faults.extend(error.use_stderr().then(|| format!("{line}: {error}")));
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
#[cfg(unix)]
fn bash_completes_commands_and_values() {
    let scratch = Scratch::new();
    scratch.write("completions", scratch.run(&["completions", "bash"]).ok());
    let complete = |words: &str| {
        let script = format!(
            "source completions; COMP_WORDS=(jev-wasm {words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); \
             spec=$(complete -p jev-wasm); function=${{spec#*-F }}; \
             ${{function%% *}} jev-wasm ${{COMP_WORDS[COMP_CWORD]}} ${{COMP_WORDS[COMP_CWORD-1]}}; echo ${{COMPREPLY[@]}}"
        );
        let output =
            std::process::Command::new("bash").args(["-c", &script]).current_dir(scratch.path("")).output();
        String::from_utf8(output.unwrap().stdout).unwrap()
    };
    assert_eq!(complete("unin"), "uninstall\n");
    assert_eq!(complete("stage ch"), "check\n");
    assert_eq!(complete("install --target open"), "opencode openclaw\n");
}
