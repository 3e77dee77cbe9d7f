use std::process::{Child, Stdio};
use std::time::Instant;

use super::Remembering;
use jev_testing::{Scratch, chatter};

fn start_capture(scratch: &Scratch, text: &str) -> Child {
    scratch.command().args(["memory", "capture", "--text", text]).stdout(Stdio::piped()).spawn().unwrap()
}

/// The ref, if it was printed.
fn acknowledgement(writer: Child) -> Option<String> {
    let printed = String::from_utf8(writer.wait_with_output().unwrap().stdout).unwrap();
    printed.strip_suffix('\n').map(String::from)
}

#[test]
fn eight_writers_lose_nothing_that_was_acknowledged_though_half_are_killed() {
    let scratch = &Scratch::new();
    let writer = |writer: usize| {
        let (mut random, mut acknowledged) = (fastrand::Rng::with_seed(writer as u64), Vec::new());
        let mut lifetime = None;
        for round in 0..16 {
            let (word, started) = (format!("w{writer}r{round}"), Instant::now());
            let text = format!("{}{word}", chatter(round, 300));
            let mut process = start_capture(scratch, &text);
            // The kill falls anywhere in the time that the last write took, however busy the machine is.
            if let Some(lifetime) = lifetime.take() {
                std::thread::sleep(std::time::Duration::mul_f64(lifetime, random.f64()));
                process.kill().unwrap();
                acknowledged.extend(acknowledgement(process).map(|reference| (reference, word, text)));
            } else {
                acknowledged.push((acknowledgement(process).expect("a writer failed"), word, text));
                lifetime = Some(started.elapsed());
            }
        }
        acknowledged
    };
    let acknowledged: Vec<_> = std::thread::scope(|scope| {
        let writers: Vec<_> = (0..8).map(|number| scope.spawn(move || writer(number))).collect();
        writers.into_iter().flat_map(|writer| writer.join().unwrap()).collect()
    });
    assert!((64..128).contains(&acknowledged.len()), "{} writes were acknowledged", acknowledged.len());

    let workspace = jev_memory::Workspace::of(&scratch.path("")).unwrap();
    let memory =
        jev_memory::Memory::open(&scratch.path("home"), &workspace, jev_memory::Access::Existing).unwrap();
    for (reference, word, text) in acknowledged {
        assert_eq!(memory.source(&reference).unwrap().text, text);
        assert_eq!(memory.retrieve(&word, 512).unwrap().evidence[0].reference, reference);
    }
    // A write that was cut short left a whole source or none.
    memory.unenriched(128).unwrap().iter().for_each(|reference| drop(memory.source(reference).unwrap()));
    let verdict = scratch.database().query_row("PRAGMA integrity_check", [], |row| row.get::<_, String>(0));
    assert_eq!(verdict.unwrap(), "ok");
}
