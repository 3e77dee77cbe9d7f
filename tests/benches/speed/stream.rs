//! Warm turns of `run --stream`, against serde_json parsing their lines.

use std::fs::File;
use std::io::{BufRead, BufReader, PipeReader, PipeWriter, Write};
use std::process::{Command, Stdio};

use anyhow::{Result, ensure};
use tempfile::NamedTempFile;

use crate::history::{self, Lines};
use crate::{Bench, median, seconds};

const WARM_TURNS: usize = 60;
const ROUNDS: usize = 7;

/// A snapshot on each line, each with two more messages.
pub struct Session {
    first: NamedTempFile,
    all: NamedTempFile,
    warm_turns: usize,
}

fn parse_seconds(line: &str) -> Result<f64> {
    let mut parsed = serde_json::Value::Null;
    seconds(|| Ok(serde_json::from_str(line).map(|value| parsed = std::hint::black_box(value))?))
}

/// With a new ledger, so that no turn is a retry.
fn stream(bench: &Bench, profile: &str) -> Result<Command> {
    let ledger = bench.home.path().join("ledger");
    if ledger.exists() {
        std::fs::remove_dir_all(ledger)?;
    }
    let mut command = bench.run("--stream");
    command.args(["--profile", profile]);
    Ok(command)
}

impl Session {
    pub fn new(count: usize) -> Result<Session> {
        let warm_turns = WARM_TURNS.min(count / 4).min(200_000 / count);
        let messages = history::messages(count + 2 * warm_turns, Lines::Varied);
        let (mut first, mut all) = (NamedTempFile::new()?, NamedTempFile::new()?);
        // As in a real session, old messages then have their edits, which every turn must apply again.
        let cold = history::snapshot(&messages[..=count]).replacen('{', "{\"cold\":true,", 1);
        [&mut first, &mut all].into_iter().try_for_each(|file| writeln!(file, "{cold}"))?;
        for turn in 1..=warm_turns {
            writeln!(all, "{}", history::snapshot(&messages[..=count + 2 * turn]))?;
        }
        Ok(Session { first, all, warm_turns })
    }

    fn lines(&self) -> Result<impl Iterator<Item = std::io::Result<String>>> {
        Ok(BufReader::new(self.all.reopen()?).lines())
    }

    /// What each warm turn adds to a process that reads its lines from a file, and whose output is discarded.
    pub fn turn(&self, bench: &Bench, profile: &str) -> Result<f64> {
        let process = |input: File| {
            let mut command = stream(bench, profile)?;
            seconds(|| {
                ensure!(command.stdin(input).stdout(Stdio::null()).status()?.success(), "the stream failed");
                Ok(())
            })
        };
        let round = |_| {
            let warm = process(self.all.reopen()?)? - process(self.first.reopen()?)?;
            let parses = self.lines()?.map(|line| parse_seconds(&line?)).collect::<Result<_>>()?;
            Ok(warm / self.warm_turns as f64 / median(parses))
        };
        Ok(median((0..ROUNDS).map(round).collect::<Result<_>>()?))
    }

    /// From writing a line into a pipe to having read the answer: the command's, and that of a mere echo.
    pub fn round_trips(&self, bench: &Bench, profile: &str) -> Result<(f64, f64)> {
        let ((mut ours, input, output), (mut echoed, echo_input, echo_output)) =
            (Pipes::new()?, Pipes::new()?);
        let mut child = stream(bench, profile)?.stdin(input).stdout(output).spawn()?;
        std::thread::spawn(|| echo(echo_input, echo_output));
        let mut times = [Vec::new(), Vec::new(), Vec::new()];
        for line in self.lines()? {
            let line = line? + "\n";
            times[0].push(ours.round_trip(&line)?);
            ensure!(ours.answer.starts_with(b"{\"messages\""), "the turn failed");
            times[1].push(echoed.round_trip(&line)?);
            times[2].push(parse_seconds(&line)?);
        }
        drop(ours);
        child.wait()?;
        let [ours, echoed, parse] = times.map(median);
        Ok((ours / parse, echoed / parse))
    }
}

fn echo(input: PipeReader, mut output: PipeWriter) -> std::io::Result<()> {
    let (mut input, mut line) = (BufReader::with_capacity(1 << 17, input), Vec::new());
    while input.read_until(b'\n', &mut line)? > 0 {
        output.write_all(&line)?;
        line.clear();
    }
    Ok(())
}

struct Pipes {
    input: PipeWriter,
    output: BufReader<PipeReader>,
    answer: Vec<u8>,
}

impl Pipes {
    /// With the other end of each.
    fn new() -> Result<(Pipes, PipeReader, PipeWriter)> {
        let ((their_input, input), (output, their_output)) = (std::io::pipe()?, std::io::pipe()?);
        // As the command does for its own.
        #[cfg(target_os = "linux")]
        for pipe in [std::os::fd::AsRawFd::as_raw_fd(&input), std::os::fd::AsRawFd::as_raw_fd(&output)] {
            // SAFETY: it takes no pointer.
            unsafe { libc::fcntl(pipe, libc::F_SETPIPE_SZ, 1 << 20) };
        }
        let output = BufReader::with_capacity(1 << 20, output);
        Ok((Pipes { input, output, answer: Vec::new() }, their_input, their_output))
    }

    fn round_trip(&mut self, line: &str) -> Result<f64> {
        self.answer.clear();
        seconds(|| {
            self.input.write_all(line.as_bytes())?;
            Ok(self.output.read_until(b'\n', &mut self.answer).map(drop)?)
        })
    }
}
