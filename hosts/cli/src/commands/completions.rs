use std::io::{Write, stdout};

use anyhow::Result;
use clap::Args;
use clap_complete::Shell;

/// Print the script that completes commands and flags in a shell
#[derive(Args)]
#[command(after_help = "Examples:
  jev-wasm completions bash > ~/.local/share/bash-completion/completions/jev-wasm
  jev-wasm completions zsh > ~/.zfunc/_jev-wasm
  jev-wasm completions fish > ~/.config/fish/completions/jev-wasm.fish")]
pub struct Completions {
    shell: Shell,
}

impl Completions {
    pub fn run(self) -> Result<()> {
        // The generator panics if its writer fails, as a closed pipe does.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut crate::command(), "jev-wasm", &mut script);
        // For bash it spells the hyphen in our name in two ways, so that no subcommand would match.
        let script = String::from_utf8(script)?.replace("jev__subcmd__wasm", "jev__wasm");
        Ok(stdout().write_all(script.as_bytes())?)
    }
}
