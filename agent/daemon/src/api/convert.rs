//! Between the agent's own types and the API's messages.

use std::time::UNIX_EPOCH;

use qtrunk_engine::{Ciphers, Counters};
use qtrunk_protocol::{CipherChange, Failure, FailureKind, Link, Preparation, Settings, State};
use tonic::{Code, Status};

use super::pb;
use crate::agent::Agent;
use crate::config::{EngineConfig, LineConfig, LinkRequest};
use crate::line::{Line, Snapshot};

/// Makes a message from a struct that has fields of the same names.
macro_rules! same_fields {
    ($message:ident from $source:expr; $($field:ident)*) => {
        pb::$message { $($field: $source.$field.into()),* }
    };
}

pub fn status(failure: &Failure, agent: &str) -> Status {
    use FailureKind as Kind;
    let (name, code) = match failure.kind {
        Kind::Invalid => (pb::Failure::Invalid, Code::InvalidArgument),
        Kind::NotFound => (pb::Failure::NotFound, Code::NotFound),
        Kind::LineInUse => (pb::Failure::LineInUse, Code::AlreadyExists),
        Kind::NotLeader => (pb::Failure::NotLeader, Code::FailedPrecondition),
        Kind::Conflict => (pb::Failure::Conflict, Code::Aborted),
        Kind::Policy => (pb::Failure::Policy, Code::PermissionDenied),
        Kind::ModuleMissing => (pb::Failure::ModuleMissing, Code::FailedPrecondition),
        Kind::ModuleRefused => (pb::Failure::ModuleRefused, Code::FailedPrecondition),
        Kind::Load => (pb::Failure::Load, Code::FailedPrecondition),
        Kind::PeerDown => (pb::Failure::PeerDown, Code::Unavailable),
        Kind::NoKey => (pb::Failure::NoKey, Code::ResourceExhausted),
        Kind::Zeroized => (pb::Failure::Zeroized, Code::FailedPrecondition),
        Kind::Engine => (pb::Failure::Engine, Code::Internal),
        Kind::Storage => (pb::Failure::Storage, Code::Internal),
    };
    let mut status = Status::new(code, &failure.reason);
    let agent = agent.escape_default().to_string();
    for (key, value) in [
        ("qtrunk-failure", name.as_str_name()),
        ("qtrunk-agent", &agent),
    ] {
        if let Ok(value) = value.parse() {
            status.metadata_mut().insert(key, value);
        }
    }
    status
}

pub fn requested(id: String, settings: pb::LinkSettings) -> Link {
    Link::from(LinkRequest {
        id,
        cipher: settings.cipher,
        rekey_interval_s: settings.rekey_interval_s,
        rekey_bytes: settings.rekey_bytes,
        min_rekey_interval_s: settings.min_rekey_interval_s,
        max_key_age_s: settings.max_key_age_s,
        continue_without_qkd: settings.continue_without_qkd,
        min_strength_bits: settings.min_strength_bits,
    })
}

pub async fn agent(agent: &Agent, with_traffic: bool) -> pb::Agent {
    let mut lines = Vec::new();
    for line in &agent.lines {
        let traffic = traffic(line, with_traffic).await;
        lines.push(self::line(agent, line, &line.snapshot(), traffic));
    }
    let certificates = agent.config.credentials().map(|(purpose, credentials)| {
        let expiry = credentials.expiry().duration_since(UNIX_EPOCH);
        let expires_unix_s = expiry.map_or(0, |time| time.as_secs() as i64);
        pb::Certificate {
            purpose,
            expires_unix_s,
        }
    });
    pb::Agent {
        name: agent.config.name.clone(),
        version: env!("CARGO_PKG_VERSION").into(),
        lines,
        certificates: certificates.collect(),
    }
}

pub fn line(
    agent: &Agent,
    line: &Line,
    snapshot: &Snapshot,
    traffic: Option<pb::Traffic>,
) -> pb::Line {
    let config = &line.config;
    let ciphers = line.engine.ciphers();
    let module_target = match ciphers.clone() {
        Ciphers::Modules(target) => Some(same_fields!(ModuleTarget from target; board shell)),
        Ciphers::BuiltIn(_) => None,
    };
    let ciphers = agent.modules.available(ciphers).into_iter().map(|cipher| {
        let (module, module_version) = cipher.module.unwrap_or_default();
        pb::Cipher {
            allowed: agent.config.policy.allows(&cipher.name, Some(cipher.info)),
            name: cipher.name,
            strength_bits: cipher.info.strength_bits,
            module,
            module_version,
        }
    });
    pb::Line {
        name: config.name.clone(),
        peer: config.peer.clone(),
        leads: config.leads(),
        peer_connected: snapshot.status.peer_connected,
        engine: config.engine.kind().into(),
        module_target,
        ciphers: ciphers.collect(),
        sae_id: agent.config.kme.sae_id.clone(),
        peer_sae_id: config.peer_sae_id.clone(),
        link: link(config, snapshot, traffic),
    }
}

pub fn link(
    line: &LineConfig,
    snapshot: &Snapshot,
    traffic: Option<pb::Traffic>,
) -> Option<pb::Link> {
    let (status, kme) = (snapshot.status.clone(), snapshot.kme);
    let without_qkd = status.without_qkd();
    let Link { id, settings } = status.link?;
    let state = match status.condition.state {
        State::Secured => pb::LinkState::Secured,
        State::Starved => pb::LinkState::Starved,
        State::Blocked => pb::LinkState::Blocked,
        State::Down => pb::LinkState::Down,
    };
    let keys = status.keys;
    Some(pb::Link {
        id,
        line: line.name.clone(),
        peer: line.peer.clone(),
        leads: line.leads(),
        settings: Some(link_settings(settings)),
        state: state.into(),
        reason: status.condition.reason,
        cipher: status.cipher.unwrap_or_default(),
        key_id: status.key_id.unwrap_or_default(),
        key_age_s: (status.key_since).map_or(0.0, |since| since.elapsed().as_secs_f64()),
        without_qkd,
        zeroized: status.zeroized,
        peer_zeroized: status.peer_zeroized,
        changing_to: status.changing_to.unwrap_or_default(),
        keys: Some(pb::KeyCounters {
            fetched: keys.fetched,
            consumed: keys.consumed,
            discarded: keys.discarded,
            in_stock: keys.in_stock as u32,
            switches: keys.switches,
            failed_confirmations: keys.failed_confirmations,
            cipher_changes: keys.cipher_changes,
            kme_requests: kme.requests,
            kme_failures: kme.failures,
            kme_time_s: kme.time.as_secs_f64(),
        }),
        last_change: status.last_change.map(cipher_change),
        traffic,
    })
}

fn link_settings(settings: Settings) -> pb::LinkSettings {
    same_fields!(LinkSettings from settings;
        cipher rekey_interval_s rekey_bytes min_rekey_interval_s max_key_age_s
        continue_without_qkd min_strength_bits)
}

fn cipher_change(change: CipherChange) -> pb::CipherChange {
    let preparation = |times: Preparation| pb::Preparation {
        download_s: times.download.as_secs_f64(),
        verify_s: times.verify.as_secs_f64(),
        load_s: times.load.as_secs_f64(),
        test_s: times.test.as_secs_f64(),
    };
    pb::CipherChange {
        from_cipher: change.from,
        to_cipher: change.to,
        leader: Some(preparation(change.leader)),
        follower: Some(preparation(change.follower)),
        key_s: change.key.as_secs_f64(),
        switch_s: change.switch.as_secs_f64(),
        total_s: change.total.as_secs_f64(),
    }
}

/// Reads the engine's counters, if they are wanted, the line has a link, and the engine answers.
pub async fn traffic(line: &Line, wanted: bool) -> Option<pb::Traffic> {
    if !wanted || line.snapshot().status.link.is_none() {
        return None;
    }
    let simulated = matches!(line.config.engine, EngineConfig::Rtl { .. });
    let engine = line.engine.clone();
    let counters = match simulated {
        true => (tokio::task::spawn_blocking(move || engine.counters()).await).ok()?,
        false => engine.counters(),
    };
    let Counters {
        elapsed,
        ports,
        line,
        checker,
    } = counters.ok()?;
    let ports = ports.iter().map(|port| {
        same_fields!(PortCounters from port;
            in_frames in_bytes in_dropped_overflow in_dropped_size in_dropped_damaged
            in_dropped_no_key out_frames out_bytes out_dropped_overflow)
    });
    Some(pb::Traffic {
        elapsed_s: elapsed.as_secs_f64(),
        simulated,
        ports: ports.collect(),
        line: Some(same_fields!(LineCounters from line;
            sent_cells sent_bytes accepted_cells cells_dropped_overflow cells_dropped_malformed
            cells_dropped_no_key cells_dropped_bad_tag cells_dropped_replay bad_records
            orphaned_pieces abandoned_frames frames_dropped_size)),
        checker: Some(same_fields!(CheckerCounters from checker;
            good_frames lost_frames corrupt_frames reordered_frames)),
    })
}
