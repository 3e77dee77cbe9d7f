//! Makes the table of dollar prices again, from the newest release of genai-prices.

use anyhow::Result;
use xshell::{Shell, cmd};

const TABLE: &str = "hosts/sessions/src/prices/table.jsonl";

pub fn write(sh: &Shell) -> Result<()> {
    let folder = sh.create_temp_dir()?;
    let venv = folder.path();
    cmd!(sh, "python3 -m venv {venv}").run()?;
    cmd!(sh, "{venv}/bin/pip install --quiet --disable-pip-version-check genai-prices").run()?;
    let table = cmd!(sh, "{venv}/bin/python xtask/prices/write_prices.py").read()?;
    Ok(sh.write_file(TABLE, table + "\n")?)
}
