//! The leading end's checks with its peer: the channel, a key from both KMEs, and the path.

use std::io::{self, ErrorKind};
use std::net::{IpAddr, Ipv4Addr};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use qtrunk_engine::line::CELL_LIMIT_BYTES;
use qtrunk_qkd::Kind;
use qtrunk_tls::{Expect, Profile, explain};
use tokio::time::{Instant, sleep, timeout};
use tokio_rustls::TlsConnector;

use super::finding::Finding;
use super::probe::Port;
use super::session::{ALPN, Answer, Ask, Session};
use super::site::{self, key_client};
use crate::config::{KmeConfig, LineConfig};
use crate::listener::HANDSHAKE_TIME;

/// A running agent may be taking each key as it is made.
const KEY_PATIENCE: Duration = Duration::from_secs(3);
const LEAST_CELL: usize = *CELL_LIMIT_BYTES.start();

#[derive(Clone, Copy)]
enum Side {
    Here,
    There,
}

struct Visit<'a> {
    session: Session,
    peer: &'a str,
    /// The far end prints the findings too, so they call each end by its name.
    name: &'a str,
}

pub async fn pay(
    name: &str,
    kme: &KmeConfig,
    line: &Arc<LineConfig>,
    address: &str,
    wait: Duration,
) -> Vec<Finding> {
    let (peer, deadline) = (&line.peer, Instant::now() + wait);
    let session = loop {
        let error = match timeout(HANDSHAKE_TIME, enter(kme, line, address)).await {
            Ok(Ok(session)) => break session,
            Ok(Err(error)) => error,
            Err(late) => late.into(),
        };
        let (text, advice) = match error.kind() {
            ErrorKind::UnexpectedEof => (
                format!("{peer} hung up after the handshake"),
                format!("Its [line.peer] must have the name in the certificate of {name}."),
            ),
            ErrorKind::InvalidData => (
                explain(&error),
                "Each end's `ca` must hold the other's CA, and each certificate its agent's name."
                    .into(),
            ),
            _ if Instant::now() < deadline => {
                sleep(Duration::from_millis(200)).await;
                continue;
            }
            _ => (
                format!("{address}: {error}"),
                format!(
                    "Start the agent or `qtrunk doctor --wait 60` at {peer}, and open that TCP port."
                ),
            ),
        };
        return vec![Finding::fail("peer", text, advice)];
    };

    let mut visit = Visit {
        session,
        peer,
        name,
    };
    let text = format!("{name} and {peer} admit each other, with X25519MLKEM768");
    let mut findings = vec![Finding::ok("peer", text)];
    findings.push(
        visit
            .keys()
            .await
            .unwrap_or_else(|error| Finding::fail("keys", error, site::advice(Kind::NotFound))),
    );
    findings.extend(visit.paths().await.unwrap_or_else(|error| {
        vec![Finding::fail(
            "path",
            error,
            "Correct `line` in [line.engine] there.",
        )]
    }));
    let _ = visit.session.write(&Ask::Report(findings.clone())).await;
    findings
}

async fn enter(kme: &KmeConfig, line: &Arc<LineConfig>, address: &str) -> io::Result<Session> {
    let expect = Expect::Name(line.peer.clone());
    let mut tls = line.credentials.client_config(Profile::PostQuantum, expect);
    tls.alpn_protocols = vec![ALPN.into()];
    let tcp = qtrunk_tls::tcp::connect(address).await?;
    let no_name = IpAddr::from(Ipv4Addr::UNSPECIFIED).into();
    let stream = TlsConnector::from(Arc::new(tls))
        .connect(no_name, tcp)
        .await?;
    let keys = key_client(kme, line).map_err(io::Error::other)?;
    let mut session = Session::new(stream.into(), line.clone(), keys)?;
    session.read::<Answer>().await?;
    Ok(session)
}

/// Asks one side, and takes the answer apart.
macro_rules! ask {
    ($visit:expr, $side:expr, $ask:expr, $answer:ident) => {
        match $visit.ask($side, $ask).await? {
            Answer::$answer(value) => value,
            _ => bail!("{} gave an answer that does not fit", $visit.peer),
        }
    };
}

impl Visit<'_> {
    fn name_of(&self, side: Side) -> &str {
        match side {
            Side::Here => self.name,
            Side::There => self.peer,
        }
    }

    async fn ask(&mut self, side: Side, ask: Ask) -> Result<Answer> {
        let answer = match side {
            Side::Here => self.session.end.answer(ask).await,
            Side::There => {
                self.session.write(&ask).await?;
                self.session.read().await?
            }
        };
        match answer {
            Answer::Failed(cause) => bail!("at {}: {cause}", self.name_of(side)),
            answer => Ok(answer),
        }
    }

    /// Uses up one QKD key.
    async fn keys(&mut self) -> Result<Finding> {
        let deadline = Instant::now() + KEY_PATIENCE;
        let key = loop {
            match self.session.end.keys.draw(1).await {
                Ok(mut keys) => break keys.swap_remove(0),
                Err(error) if error.kind == Kind::NoKeys && Instant::now() < deadline => {
                    sleep(error.retry_after).await;
                }
                Err(error) => {
                    let text = format!("at {}: {error}", self.name);
                    return Ok(Finding::fail("keys", text, site::advice(error.kind)));
                }
            }
        };
        let (id, bits) = (&key.id, key.bytes.len() * 8);
        let proof = ask!(self, Side::There, Ask::Prove(id.to_string()), Proof);
        Ok(match proof == self.session.end.proof(&key) {
            true => Finding::ok(
                "keys",
                format!("both KMEs gave the same {bits} bits for {id}"),
            ),
            false => Finding::fail(
                "keys",
                format!("the two KMEs gave different keys for {id}"),
                "Their stores are out of step. Have them emptied and paired again.",
            ),
        })
    }

    async fn paths(&mut self) -> Result<Vec<Finding>> {
        let here = ask!(self, Side::Here, Ask::Port, Port);
        let there = ask!(self, Side::There, Ask::Port, Port);
        if here == Port::Board || there == Port::Board {
            let advice = "Watch the link's counters of received cells instead.";
            return Ok(vec![Finding::skip(
                "path",
                "a board cannot send probes",
                advice,
            )]);
        }
        if (here == Port::Ethernet) != (there == Port::Ethernet) {
            let text = "one end uses raw Ethernet, and the other UDP";
            return Ok(vec![Finding::fail(
                "path",
                text,
                "Give both the same kind of `line`.",
            )]);
        }
        self.ask(Side::Here, Ask::Open([here, there])).await?;
        self.ask(Side::There, Ask::Open([there, here])).await?;
        let spare = [here, there]
            .iter()
            .any(|port| matches!(port, Port::SpareUdp(_)));
        Ok(vec![
            self.path(Side::Here, Side::There, spare).await?,
            self.path(Side::There, Side::Here, spare).await?,
        ])
    }

    async fn path(&mut self, from: Side, to: Side, on_spare_ports: bool) -> Result<Finding> {
        let subject = &format!("path from {} to {}", self.name_of(from), self.name_of(to));
        // A router that refuses a probe lowers the limit, for the engine too.
        let (mut limit, mut arrived) = (usize::MAX, false);
        loop {
            let now = ask!(self, from, Ask::Limit, Limit).min(*CELL_LIMIT_BYTES.end()) & !3;
            if now >= limit {
                break;
            } else if now < LEAST_CELL {
                let text = format!("its MTU leaves {now} bytes for a cell, not {LEAST_CELL}");
                return Ok(Finding::fail(subject, text, "Raise the MTU."));
            }
            (limit, arrived) = (now, self.passes(from, to, now).await?);
        }
        if arrived {
            let text = format!("cells of {limit} bytes arrive");
            return Ok(Finding::ok(subject, text));
        }

        if !self.passes(from, to, LEAST_CELL).await? {
            return Ok(match on_spare_ports {
                true => Finding::warn(
                    subject,
                    "no probe arrives on a spare port, and a running agent has the line's own",
                    "A firewall may be the cause. To be sure, stop both agents and check again.",
                ),
                false => Finding::fail(
                    subject,
                    "nothing arrives",
                    "Check `line` in both [line.engine] tables, the cabling, and any firewall.",
                ),
            });
        }
        let (mut passed, mut lost) = (LEAST_CELL, limit);
        while lost - passed > 4 {
            let size = passed.midpoint(lost) & !3;
            match self.passes(from, to, size).await? {
                true => passed = size,
                false => lost = size,
            }
        }
        let sender = self.name_of(from);
        Ok(Finding::fail(
            subject,
            format!("cells grow to {limit} bytes under load, but those over {passed} are lost"),
            format!("Raise the MTU on the way, or set `cell_limit = {passed}` at {sender}."),
        ))
    }

    async fn passes(&mut self, from: Side, to: Side, size: usize) -> Result<bool> {
        self.ask(from, Ask::Send(size)).await?;
        Ok(ask!(self, to, Ask::Hear(size), Heard))
    }
}
