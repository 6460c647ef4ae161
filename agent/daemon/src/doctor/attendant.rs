//! The listening end's part in a doctor's visit.

use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use tokio::net::TcpStream;
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_rustls::server::TlsStream;

use super::finding::Finding;
use super::session::{ALPN, Answer, Ask, Session};
use super::site::key_client;
use crate::channel;
use crate::config::{KmeConfig, LineConfig};
use crate::listener::Listener;

const LONGEST_VISIT: Duration = Duration::from_secs(180);

/// Attends to visits in a running agent, one at a time.
pub struct Attendant {
    kme: KmeConfig,
    line: Arc<LineConfig>,
    visit: JoinSet<()>,
}

impl Attendant {
    pub fn new(kme: &KmeConfig, line: &Arc<LineConfig>) -> Self {
        Self {
            kme: kme.clone(),
            line: line.clone(),
            visit: JoinSet::new(),
        }
    }

    /// Takes a doctor's connection, and gives any other back.
    pub fn take(&mut self, stream: TlsStream<TcpStream>) -> Option<TlsStream<TcpStream>> {
        if stream.get_ref().1.alpn_protocol() != Some(ALPN) {
            return Some(stream);
        }
        let (kme, line) = (self.kme.clone(), self.line.clone());
        self.visit = JoinSet::new();
        self.visit.spawn(async move {
            let _ = timeout(LONGEST_VISIT, attend(stream, &kme, line)).await;
        });
        None
    }
}

async fn attend(
    stream: TlsStream<TcpStream>,
    kme: &KmeConfig,
    line: Arc<LineConfig>,
) -> io::Result<Vec<Finding>> {
    let keys = key_client(kme, &line).map_err(io::Error::other)?;
    let mut session = Session::new(stream.into(), line, keys)?;
    let mut answer = Answer::Done; // says that the visitor is admitted
    loop {
        session.write(&answer).await?;
        answer = match session.read().await? {
            Ask::Report(findings) => return Ok(findings),
            ask => session.end.answer(ask).await,
        };
    }
}

/// Stands in for an agent that is not running, and returns what the visitor found.
pub async fn receive(
    kme: &KmeConfig,
    line: &Arc<LineConfig>,
    address: SocketAddr,
    wait: Duration,
) -> Vec<Finding> {
    const SUBJECT: &str = "peer, keys and path";
    let peer = &line.peer;
    let mut tls = channel::server_config(&line.credentials);
    tls.alpn_protocols = vec![ALPN.into()];
    let finding = match Listener::bind(address, tls, std::slice::from_ref(peer)) {
        Err(error) if error.kind() == ErrorKind::AddrInUse => Finding::skip(
            SUBJECT,
            format!("TCP {address} is in use, as it is while the agent runs"),
            format!("Run the doctor at {peer}, which checks these with the agent here."),
        ),
        Err(error) => Finding::fail(
            SUBJECT,
            format!("cannot listen on {address}: {error}"),
            "Compare `listen` in [line.peer] with `ip address`.",
        ),
        Ok(_) if wait.is_zero() => Finding::skip(
            SUBJECT,
            format!("they are checked together with {peer}"),
            "Run the doctor with `--wait 60` at both sites.",
        ),
        Ok(mut listener) => match timeout(wait, listener.accept()).await {
            Ok(visitor) => match attend(visitor.stream, kme, line.clone()).await {
                Ok(findings) => return findings,
                Err(error) => Finding::fail(
                    SUBJECT,
                    format!("the visit broke off: {error}"),
                    format!("See what the doctor at {peer} printed."),
                ),
            },
            Err(_) => Finding::fail(
                SUBJECT,
                format!("no doctor from {peer} was admitted within {wait:?}"),
                format!(
                    "Run it there meanwhile, and let it reach TCP port {}.",
                    address.port()
                ),
            ),
        },
    };
    vec![finding]
}
