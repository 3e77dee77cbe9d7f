//! The one line that says what a proxy has saved.

use std::path::PathBuf;
use std::sync::mpsc;
use std::time::Duration;

use jev_engine::base::words::counted;
use jev_engine::bus::Bus;
use jev_native::Home;
use jev_proxy::control::Status;
use jev_sessions::replay::next_profile::further_saving;
use jev_sessions::spending::exit_line;
use jev_sessions::words::dollars;

/// Less than this is shown as nothing.
const LEAST_DOLLARS: f64 = 0.0005;

pub fn saving(home: &Home, proxy: &Status) -> String {
    match (exit_line(home, proxy.pid, proxy.started), proxy.total.requests) {
        (Ok(Some(line)), _) => line.trim_start_matches("jev-wasm: ").into(),
        (_, 0) => "no request came through the proxy.".into(),
        // As in a dry run.
        (_, requests) => format!(
            "{} came through; `jev-wasm stats` has their figures.",
            counted(requests as usize, "request")
        ),
    }
}

/// It replays the run's transcripts. The user waits for that no longer than for a stage.
pub fn next_profile(bus: Bus, transcripts: Vec<PathBuf>, since: u64) -> Option<String> {
    let (setup, (sender, receiver)) = (bus.setup(), mpsc::channel());
    let next = setup.profile.next().filter(|_| !transcripts.is_empty())?;
    std::thread::spawn(move || sender.send(further_saving(&bus, next, &transcripts, since)));
    let (name, patience) = (next.name(), Duration::from_millis(setup.config.deadline_ms));
    Some(match receiver.recv_timeout(patience) {
        Ok(Ok(Some(more))) if more < LEAST_DOLLARS => format!("The profile {name} would have saved no more."),
        Ok(Ok(Some(more))) => format!("`--profile {name}` would have saved {} more.", dollars(more)),
        _ => format!("`jev-wasm replay --days 1` shows what the profile {name} would have saved."),
    })
}
