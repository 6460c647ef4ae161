//! The API's status again, in Prometheus's text format. docs/monitoring.md lists the metrics.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::fmt::{Display, Write};
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use anyhow::Result;
use hyper::body::Incoming;
use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use tokio::time::timeout;

use super::{convert, listen, pb};
use crate::agent::Agent;
use crate::config::ApiConfig;
use crate::line::Vitals;
use crate::memory;

/// A name and its text on each line.
const HELP: &str = include_str!("metrics.txt");
const TEXT_FORMAT: HeaderValue =
    HeaderValue::from_static("text/plain; version=0.0.4; charset=utf-8");
/// Each scrape has a connection of its own, and so a new look at the client's certificate.
const SCRAPE_TIME: Duration = Duration::from_secs(30);

pub fn start(agent: Arc<Agent>, config: &ApiConfig) -> Result<()> {
    listen("metrics", config, b"http/1.1", move |accepted| {
        let agent = agent.clone();
        let service = service_fn(move |request| respond(agent.clone(), request));
        let connection = http1::Builder::new()
            .keep_alive(false)
            .max_buf_size(16 * 1024)
            .serve_connection(TokioIo::new(accepted.stream), service);
        async { drop(timeout(SCRAPE_TIME, connection).await) }
    })
}

async fn respond(
    agent: Arc<Agent>,
    request: Request<Incoming>,
) -> Result<Response<String>, Infallible> {
    let mut response = Response::new("only GET /metrics is served here\n".into());
    response.headers_mut().insert(CONTENT_TYPE, TEXT_FORMAT);
    if request.method() == Method::GET && request.uri().path() == "/metrics" {
        *response.body_mut() = render(&agent, &convert::agent(&agent, true).await);
    } else {
        *response.status_mut() = StatusCode::NOT_FOUND;
    }
    Ok(response)
}

/// The text of each metric, whose samples have to stand together.
#[derive(Default)]
struct Page(BTreeMap<&'static str, String>);

impl Page {
    fn add(&mut self, name: &'static str, labels: &str, value: impl Display) {
        let text = self.0.entry(name).or_insert_with(|| {
            let counts = name.ends_with("_total");
            let kind = if counts { "counter" } else { "gauge" };
            let help = HELP
                .lines()
                .find_map(|row| row.strip_prefix(name)?.strip_prefix(' '));
            let help = help.unwrap_or(name).trim_start();
            format!("# HELP qtrunk_agent_{name} {help}\n# TYPE qtrunk_agent_{name} {kind}\n")
        });
        let _ = writeln!(text, "qtrunk_agent_{name}{{{labels}}} {value}");
    }

    fn add_each(&mut self, labels: &str, counts: &[(&'static str, u64)]) {
        for (name, count) in counts {
            self.add(name, labels, count);
        }
    }

    fn add_causes(&mut self, name: &'static str, labels: &str, counts: &[(&str, u64)]) {
        for (cause, count) in counts {
            self.add(name, &with(labels, "cause", cause), count);
        }
    }
}

/// Adds a label.
fn with(labels: &str, name: &str, value: &str) -> String {
    let value = value.replace('\\', r"\\").replace('"', "\\\"");
    let comma = if labels.is_empty() { "" } else { "," };
    format!("{labels}{comma}{name}=\"{}\"", value.replace('\n', r"\n"))
}

fn render(agent: &Agent, status: &pb::Agent) -> String {
    let mut page = Page::default();
    page.add("memory_locked", "", u8::from(memory::is_locked()));
    if let Some(audit) = agent.audit.health() {
        let counts = [
            ("audit_entries_total", audit.entries),
            ("audit_lost_entries_total", audit.lost),
            ("audit_disk_bytes", audit.bytes),
            ("audit_failing", audit.error.is_some().into()),
        ];
        page.add_each("", &counts);
    }
    for certificate in &status.certificates {
        let labels = with("", "purpose", &certificate.purpose);
        let expiry = certificate.expires_unix_s;
        page.add("certificate_expiry_timestamp_seconds", &labels, expiry);
    }
    for (line, running) in status.lines.iter().zip(&agent.lines) {
        let labels = with("", "line", &line.name);
        let connected = u8::from(line.peer_connected);
        page.add(
            "peer_connected",
            &with(&labels, "peer", &line.peer),
            connected,
        );
        if let Some(link) = &line.link {
            let labels = with(&labels, "link", &link.id);
            add_link(&mut page, &labels, link);
            add_vitals(&mut page, &labels, &running.vitals());
            if let Some(Ok(time)) =
                (running.snapshot().changed_at).map(|at| at.duration_since(UNIX_EPOCH))
            {
                page.add(
                    "last_cipher_change_timestamp_seconds",
                    &labels,
                    time.as_secs_f64(),
                );
            }
            if let Some(change) = &link.last_change {
                add_change(&mut page, &labels, change);
            }
            if let Some(traffic) = &link.traffic {
                add_traffic(&mut page, &labels, traffic);
            }
        }
    }
    page.0.into_values().collect()
}

fn add_link(page: &mut Page, labels: &str, link: &pb::Link) {
    for (name, state) in [
        ("secured", pb::LinkState::Secured),
        ("starved", pb::LinkState::Starved),
        ("blocked", pb::LinkState::Blocked),
        ("down", pb::LinkState::Down),
    ] {
        let present = u8::from(link.state() == state);
        page.add("link_state", &with(labels, "state", name), present);
    }
    if !link.cipher.is_empty() {
        page.add("link_cipher_info", &with(labels, "cipher", &link.cipher), 1);
        page.add("key_age_seconds", labels, link.key_age_s);
    }
    let keys = link.keys.unwrap_or_default();
    page.add("kme_request_seconds_total", labels, keys.kme_time_s);
    let counts = [
        ("link_without_qkd", link.without_qkd.into()),
        ("qkd_keys_fetched_total", keys.fetched),
        ("qkd_keys_consumed_total", keys.consumed),
        ("qkd_keys_discarded_total", keys.discarded),
        ("qkd_keys_in_stock", keys.in_stock.into()),
        ("key_switches_total", keys.switches),
        ("key_confirmation_failures_total", keys.failed_confirmations),
        ("cipher_changes_total", keys.cipher_changes),
        ("kme_requests_total", keys.kme_requests),
        ("kme_failures_total", keys.kme_failures),
    ];
    page.add_each(labels, &counts);
}

fn add_vitals(page: &mut Page, labels: &str, vitals: &Vitals) {
    for &(alarm, raised) in &vitals.alarms {
        page.add("alarm", &with(labels, "alarm", alarm), u8::from(raised));
    }
    let upsets = [
        ("corrected", vitals.upsets.corrected),
        ("uncorrectable", vitals.upsets.uncorrectable),
        ("illegal_state", vitals.upsets.illegal_states),
    ];
    page.add_causes("key_table_upsets_total", labels, &upsets);
}

fn add_change(page: &mut Page, labels: &str, change: &pb::CipherChange) {
    let [leader, follower] = [change.leader, change.follower].map(Option::unwrap_or_default);
    for (phase, seconds) in [
        ("download", leader.download_s.max(follower.download_s)),
        ("verify", leader.verify_s.max(follower.verify_s)),
        ("load", leader.load_s.max(follower.load_s)),
        ("test", leader.test_s.max(follower.test_s)),
        ("key", change.key_s),
        ("switch", change.switch_s),
        ("total", change.total_s),
    ] {
        let labels = with(labels, "phase", phase);
        page.add("last_cipher_change_seconds", &labels, seconds);
    }
}

fn add_traffic(page: &mut Page, labels: &str, traffic: &pb::Traffic) {
    let clock = if traffic.simulated {
        "simulated"
    } else {
        "wall"
    };
    let clock = with(labels, "clock", clock);
    page.add("engine_clock_seconds_total", &clock, traffic.elapsed_s);

    for (index, port) in traffic.ports.iter().enumerate() {
        let labels = with(labels, "port", &index.to_string());
        let dropped_in = [
            ("overflow", port.in_dropped_overflow),
            ("size", port.in_dropped_size),
            ("damaged", port.in_dropped_damaged),
            ("no_key", port.in_dropped_no_key),
        ];
        let dropped_out = [("overflow", port.out_dropped_overflow)];
        for (direction, frames, bytes, dropped) in [
            ("in", port.in_frames, port.in_bytes, &dropped_in[..]),
            ("out", port.out_frames, port.out_bytes, &dropped_out[..]),
        ] {
            let labels = with(&labels, "direction", direction);
            page.add("port_frames_total", &labels, frames);
            page.add("port_bytes_total", &labels, bytes);
            page.add_causes("port_dropped_frames_total", &labels, dropped);
        }
    }

    let line = traffic.line.unwrap_or_default();
    let passed = [
        ("line_sent_cells_total", line.sent_cells),
        ("line_sent_bytes_total", line.sent_bytes),
        ("line_accepted_cells_total", line.accepted_cells),
    ];
    page.add_each(labels, &passed);
    let dropped = [
        ("overflow", line.cells_dropped_overflow),
        ("malformed", line.cells_dropped_malformed),
        ("no_key", line.cells_dropped_no_key),
        ("bad_tag", line.cells_dropped_bad_tag),
        ("replay", line.cells_dropped_replay),
    ];
    page.add_causes("line_dropped_cells_total", labels, &dropped);
    let faults = [
        ("bad_record", line.bad_records),
        ("orphaned_piece", line.orphaned_pieces),
        ("abandoned_frame", line.abandoned_frames),
        ("size", line.frames_dropped_size),
    ];
    page.add_causes("line_reassembly_faults_total", labels, &faults);
}
