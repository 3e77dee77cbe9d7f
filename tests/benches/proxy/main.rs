//! What the proxy costs. Prints each figure's name, its ratio to a baseline, and its target.

#[allow(dead_code, reason = "shared with the other benchmark")]
#[path = "../speed/history.rs"]
mod history;
#[allow(dead_code, reason = "shared with the tests")]
#[path = "../../proxy/upstream.rs"]
mod upstream;

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use history::Lines;
use serde_json::Value;
use upstream::Received;

const BODY_BYTES: usize = 1_000_000;
const TURNS: usize = 200;
const CONVERSATIONS: usize = 64;
const SOAK: Duration = Duration::from_secs(60);
/// Then a conversation ends, and a new one takes its place.
const SOAK_TURNS: usize = 40;

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn timed<T>(work: impl FnOnce() -> Result<T>) -> Result<f64> {
    let start = Instant::now();
    let done = work()?;
    let seconds = start.elapsed().as_secs_f64();
    drop(std::hint::black_box(done));
    Ok(seconds)
}

struct Proxy {
    process: Child,
    url: String,
    _home: tempfile::TempDir,
}

impl Proxy {
    fn start(upstream: &str, profile: &str) -> Result<Proxy> {
        let home = tempfile::tempdir()?;
        let mut process = Command::new(jev_testing::binary())
            .args(["proxy", "--port", "0", "--upstream", upstream, "--profile", profile])
            .env("JEV_WASM_HOME", home.path())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()?;
        let mut greeting = String::new();
        BufReader::new(process.stdout.as_mut().expect("it is piped")).read_line(&mut greeting)?;
        let url = greeting.split_whitespace().last().context("the proxy did not start")?.into();
        Ok(Proxy { process, url, _home: home })
    }

    fn resident_mb(&self) -> Result<f64> {
        let printed =
            Command::new("ps").args(["-o", "rss=", "-p", &self.process.id().to_string()]).output()?.stdout;
        Ok(String::from_utf8(printed)?.trim().parse::<f64>()? / 1e3)
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

struct Client(BufReader<TcpStream>);

impl Client {
    fn connect(url: &str) -> Result<Client> {
        let stream = TcpStream::connect(url.trim_start_matches("http://"))?;
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(SOAK))?;
        Ok(Client(BufReader::new(stream)))
    }

    /// Returns how many bytes the upstream got.
    fn post(&mut self, body: &str) -> Result<usize> {
        let head = format!(
            "POST /v1/chat/completions HTTP/1.1\r\nhost: localhost\r\ncontent-length: {}\r\n\r\n",
            body.len()
        );
        self.0.get_mut().write_all(head.as_bytes())?;
        self.0.get_mut().write_all(body.as_bytes())?;
        let reply = Received::read(&mut self.0).context("no reply came")?;
        ensure!(reply.line.contains(" 200"), "the reply was {}", reply.line);
        Ok(reply.json()["got"].as_u64().context("the reply is not the upstream's")? as usize)
    }
}

fn body(messages: &[String]) -> String {
    let tools = r#"[{"type":"function","function":{"name":"jev_recall"}}]"#;
    format!(r#"{{"model":"gpt-5","tools":{tools},"messages":[{}]}}"#, messages.join(","))
}

/// The request grows through 1 MB, a call and its result at a time. Each is also sent directly.
fn added_time(upstream: &str, profile: &str, messages: &[String]) -> Result<f64> {
    let proxy = Proxy::start(upstream, profile)?;
    let (mut proxied, mut direct) = (Client::connect(&proxy.url)?, Client::connect(upstream)?);
    let middle =
        (0..).step_by(2).find(|&last| body(&messages[..=last]).len() >= BODY_BYTES).expect("it ends");
    let (mut added, mut baseline) = (Vec::new(), Vec::new());
    for last in (0..=middle + TURNS).step_by(2) {
        let body = body(&messages[..=last]);
        let through = timed(|| proxied.post(&body))?;
        if last + TURNS >= middle {
            added.push(through - timed(|| direct.post(&body))?);
            baseline.push(timed(|| {
                let parsed: Value = serde_json::from_str(&body)?;
                Ok((serde_json::to_vec(&parsed)?, parsed))
            })?);
        }
    }
    ensure!(proxied.post(&body(&messages[..=middle]))? < BODY_BYTES, "nothing was edited");
    let (added, baseline) = (median(added), median(baseline));
    eprintln!("proxy, {profile}: adds {:.2} ms; parse and write {:.2} ms", added * 1e3, baseline * 1e3);
    Ok(added / baseline)
}

/// A history of 1 MB that has had no batch gets one, because its cache has ended. The median of five.
fn batch_time(upstream: &str, messages: &[String]) -> Result<f64> {
    let proxy = Proxy::start(upstream, "balanced")?;
    let mut client = Client::connect(&proxy.url)?;
    let end = (1..).step_by(2).find(|&end| body(&messages[..end]).len() >= BODY_BYTES).expect("it ends");
    let mut ratios = Vec::new();
    for run in 0..5 {
        // Results of its own, so that each copy is a new file.
        let own = messages[..end].iter().map(|message| message.replace("cents", &format!("cent{run}")));
        let mut own = Vec::from_iter(own);
        own[0] = format!(r#"{{"role":"user","content":"Task {run}."}}"#);
        // A bound model gets no batch within a turn.
        let before = client.post(&body(&own[..end - 2]).replacen("gpt-5", "claude-opus-5-6", 1))?;
        let (cold, mut after) = (body(&own).replacen('{', r#"{"prompt_cache_options":{"ttl":"0s"},"#, 1), 0);
        let turn = timed(|| client.post(&cold).map(|got| after = got))?;
        ensure!(after < before / 10 * 9, "there was no batch");
        let parse = timed(|| Ok(serde_json::from_str::<Value>(&cold)?))?;
        eprintln!("proxy: a batch takes {:.2} ms; a parse {:.2} ms", turn * 1e3, parse * 1e3);
        ratios.push(turn / parse);
    }
    Ok(median(ratios))
}

/// Memory in the last quarter of the minute, against the second. Any error ends the run.
fn memory_growth(upstream: &str, messages: &[String]) -> Result<f64> {
    let (proxy, start) = (Proxy::start(upstream, "balanced")?, Instant::now());
    let converse = |agent: usize| {
        let (mut client, mut own) = (Client::connect(&proxy.url)?, messages[..=2 * SOAK_TURNS].to_vec());
        let mut requests = 0;
        while start.elapsed() < SOAK {
            let (task, turn) = ((agent + requests) / SOAK_TURNS, (agent + requests) % SOAK_TURNS);
            own[0] = format!(r#"{{"role":"user","content":"Task {task} of agent {agent}."}}"#);
            client.post(&body(&own[..=2 * turn]))?;
            requests += 1;
        }
        anyhow::Ok(requests)
    };
    std::thread::scope(|scope| {
        let agents: Vec<_> = (0..CONVERSATIONS).map(|agent| scope.spawn(move || converse(agent))).collect();
        let mut samples = Vec::new();
        while start.elapsed() < SOAK {
            samples.push(proxy.resident_mb()?);
            std::thread::sleep(Duration::from_millis(500));
        }
        let requests =
            agents.into_iter().map(|agent| agent.join().expect("no agent panics")).sum::<Result<usize>>()?;
        let quarter = |number: usize| {
            median(samples[number * samples.len() / 4..(number + 1) * samples.len() / 4].to_vec())
        };
        let (early, late) = (quarter(1), quarter(3));
        eprintln!("proxy: {requests} requests without an error; {early:.0} MB, then {late:.0} MB");
        Ok(late / early)
    })
}

fn main() -> Result<()> {
    let upstream = upstream::serve(|request, stream| {
        let reply = format!(r#"{{"got":{},"usage":{{"prompt_tokens":1}}}}"#, request.body.len());
        upstream::respond(stream, 200, "", reply);
    });
    let messages: Vec<String> = history::messages(1000, Lines::Varied).iter().map(Value::to_string).collect();
    for profile in ["lossless", "balanced"] {
        let ratio = added_time(&upstream, profile, &messages)?;
        println!("Proxy: time added to 1 MB, {profile} / serde_json parse and write\t{ratio:.2}\t1");
    }
    println!("Proxy: a batch on 1 MB / serde_json parse\t{:.2}\t10", batch_time(&upstream, &messages)?);
    let growth = memory_growth(&upstream, &messages)?;
    println!(
        "Proxy: memory of {CONVERSATIONS} conversations, fourth / second quarter of a minute\t{growth:.2}\t1.1"
    );
    Ok(())
}
