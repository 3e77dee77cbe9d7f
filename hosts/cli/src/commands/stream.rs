//! `run --stream`: a snapshot per input line, a result per output line.

use std::io::{BufRead, BufReader, BufWriter, Read, Write};

use anyhow::Result;
use jev_engine::Error;
use jev_engine::base::json::{SIZE_LIMIT, quote, too_large};
use jev_engine::bus::Bus;
use jev_engine::outline::format::Format;

/// Small enough to stay in the processor's cache, and for the other end to work meanwhile.
const CHUNK_BYTES: usize = 1 << 17;

/// Through the default 64 kB, moving a long history takes longer than all the rest of a warm turn.
fn widen_pipes() {
    #[cfg(target_os = "linux")]
    for pipe in [libc::STDIN_FILENO, libc::STDOUT_FILENO] {
        // SAFETY: it takes no pointer, and only fails on what is not a pipe.
        unsafe { libc::fcntl(pipe, libc::F_SETPIPE_SZ, 1 << 20) };
    }
}

pub fn serve(bus: &Bus, format: Option<Format>) -> Result<()> {
    widen_pipes();
    bus.log_usage("stream");
    let mut input = BufReader::with_capacity(CHUNK_BYTES, std::io::stdin().lock());
    let mut output = BufWriter::with_capacity(CHUNK_BYTES, std::io::stdout().lock());
    let mut line = Vec::new();
    for number in 1u64.. {
        line.clear();
        if input.by_ref().take(SIZE_LIMIT as u64 + 1).read_until(b'\n', &mut line)? == 0 {
            break;
        }
        let is_too_long = line.len() > SIZE_LIMIT && line.last() != Some(&b'\n');
        let result = match encoding_rs::UTF_8.decode_with_bom_removal(line.trim_ascii_end()) {
            _ if is_too_long => Err(too_large()),
            (_, true) => Err(Error::Input("it is not UTF-8; send it as UTF-8".into())),
            (text, _) if text.is_empty() => continue,
            (text, _) => bus.transform(&text, format, jev_native::now(), &mut output),
        };
        match result {
            Ok(outcome) => outcome.warnings.iter().for_each(|warning| eprintln!("{warning}")),
            Err(error) => {
                write!(output, "{{\"error\":{}}}", quote(&format!("input line {number}: {error}")))?
            }
        }
        output.write_all(b"\n")?;
        output.flush()?;
        if is_too_long {
            input.skip_until(b'\n')?;
        }
    }
    Ok(())
}
