//! The conversation between a visiting doctor and the far end: lines of JSON on the peer port.

use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::time::Duration;

use aws_lc_rs::hmac;
use qtrunk_qkd::{Client, Key, KeyId};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::TlsStream;

use super::finding::Finding;
use super::probe::{Port, Probe};
use crate::config::LineConfig;

pub const ALPN: &[u8] = b"qtrunk-doctor/1";
const EXPORTER_LABEL: &[u8] = b"EXPORTER-qtrunk-doctor";
const MAX_MESSAGE_BYTES: u64 = 64 << 10;
const SILENCE: Duration = Duration::from_secs(60);

#[derive(Serialize, Deserialize)]
pub enum Ask {
    /// Collect this key, and prove its value.
    Prove(String),
    Port,
    /// Get ready for probes, between these ports: the asked end's, then the other's.
    Open([Port; 2]),
    Limit,
    Send(usize),
    Hear(usize),
    /// What the visit found. This ends it.
    Report(Vec<Finding>),
}

#[derive(Serialize, Deserialize)]
pub enum Answer {
    Done,
    Proof(Vec<u8>),
    Port(Port),
    Limit(usize),
    Heard(bool),
    Failed(String),
}

/// What either end can be asked to do.
pub struct End {
    pub keys: Client,
    line: Arc<LineConfig>,
    probe: Option<Probe>,
    /// Only this session's two ends know it.
    secret: [u8; 48],
}

impl End {
    /// Shows that one holds a key, and tells nothing about it.
    pub fn proof(&self, key: &Key) -> Vec<u8> {
        let key = hmac::Key::new(hmac::HMAC_SHA256, &key.bytes);
        hmac::sign(&key, &self.secret[16..]).as_ref().to_vec()
    }

    pub async fn answer(&mut self, ask: Ask) -> Answer {
        let answer = self.try_answer(ask).await;
        answer.unwrap_or_else(|error| Answer::Failed(error.to_string()))
    }

    async fn try_answer(&mut self, ask: Ask) -> anyhow::Result<Answer> {
        Ok(match ask {
            Ask::Prove(id) => {
                let keys = self.keys.collect(&[KeyId::new(id)?]).await?;
                Answer::Proof(self.proof(&keys[0]))
            }
            Ask::Port => Answer::Port(Port::of(&self.line)?),
            Ask::Open(ports) => {
                let mark = self.secret[..16].try_into()?;
                self.probe = Some(Probe::open(self.line.clone(), ports, mark).await?);
                Answer::Done
            }
            Ask::Limit => Answer::Limit(self.probe()?.limit()?),
            Ask::Send(size) => {
                self.probe()?.send(size);
                Answer::Done
            }
            Ask::Hear(size) => Answer::Heard(self.probe()?.hears(size).await),
            Ask::Report(_) => Answer::Done,
        })
    }

    fn probe(&mut self) -> io::Result<&mut Probe> {
        Ok(self.probe.as_mut().ok_or(ErrorKind::NotConnected)?)
    }
}

pub struct Session {
    stream: BufReader<TlsStream<TcpStream>>,
    pub end: End,
}

impl Session {
    pub fn new(
        stream: TlsStream<TcpStream>,
        line: Arc<LineConfig>,
        keys: Client,
    ) -> io::Result<Self> {
        let secret = match &stream {
            TlsStream::Client(tls) => {
                (tls.get_ref().1).export_keying_material([0; 48], EXPORTER_LABEL, None)
            }
            TlsStream::Server(tls) => {
                (tls.get_ref().1).export_keying_material([0; 48], EXPORTER_LABEL, None)
            }
        };
        let end = End {
            keys,
            line,
            probe: None,
            secret: secret.map_err(io::Error::other)?,
        };
        let stream = BufReader::new(stream);
        Ok(Self { stream, end })
    }

    pub async fn write(&mut self, message: &impl Serialize) -> io::Result<()> {
        let mut line = serde_json::to_vec(message)?;
        line.push(b'\n');
        let write = async {
            self.stream.write_all(&line).await?;
            self.stream.flush().await
        };
        timeout(SILENCE, write).await?
    }

    pub async fn read<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        let mut line = Vec::new();
        let mut bounded = (&mut self.stream).take(MAX_MESSAGE_BYTES);
        timeout(SILENCE, bounded.read_until(b'\n', &mut line)).await??;
        Ok(serde_json::from_slice(&line)?)
    }
}
