//! The peer channel: frames over mutual TLS 1.3 with X25519MLKEM768.

use std::future::poll_fn;
use std::io::{self, ErrorKind};
use std::net::{IpAddr, Ipv4Addr};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use qtrunk_protocol::Message;
use qtrunk_protocol::derive::{EXPORTER_LABEL, Exporter};
use qtrunk_protocol::limits::MESSAGE_BYTES;
use qtrunk_tls::{Credentials, Expect, Profile, tcp};
use rustls::pki_types::ServerName;
use rustls::{ClientConfig, ConnectionCommon, ServerConfig};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, ReadBuf};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::{TlsConnector, TlsStream, server};

use crate::frame::Frame;
use crate::listener::HANDSHAKE_TIME;

/// A peer that lets more than this pile up unread is dropped.
const BACKLOG_BYTES: usize = 8 * MESSAGE_BYTES;

pub struct Channel {
    stream: TlsStream<TcpStream>,
    incoming: Vec<u8>,
    outgoing: Vec<u8>,
    scratch: Box<[u8]>,
    pub heard_at: Instant,
    pub spoke_at: Instant,
}

/// A channel that both ends have admitted.
pub struct Opened {
    pub channel: Box<Channel>,
    pub exporter: Exporter,
}

pub fn client_config(credentials: &Credentials, peer: &str) -> Arc<ClientConfig> {
    let mut config = credentials.client_config(Profile::PostQuantum, Expect::Name(peer.into()));
    config.alpn_protocols = vec![Message::ALPN.into()];
    config.into()
}

pub fn server_config(credentials: &Credentials) -> ServerConfig {
    let mut config = credentials.server_config(Profile::PostQuantum);
    config.alpn_protocols = vec![Message::ALPN.into()];
    config
}

pub async fn dial(address: &str, tls: Arc<ClientConfig>) -> io::Result<Opened> {
    let open = async {
        let stream = tcp::connect(address).await?;
        // An address as the name keeps the peer's name off the wire. The verifier knows it.
        let no_name = ServerName::from(IpAddr::from(Ipv4Addr::UNSPECIFIED));
        let stream = TlsConnector::from(tls).connect(no_name, stream).await?;
        let exporter = exporter(stream.get_ref().1)?;
        let mut channel = Channel::new(stream.into());
        // In TLS 1.3 a client learns only from what follows whether its certificate was taken.
        channel.fill().await.map_err(|error| match error.kind() {
            ErrorKind::UnexpectedEof => io::Error::other("it does not accept our name"),
            _ => error,
        })?;
        Ok(Opened { channel, exporter })
    };
    timeout(HANDSHAKE_TIME, open).await?
}

/// Waits for the leader to speak, because until then it may still be using the earlier channel.
pub async fn welcome(stream: server::TlsStream<TcpStream>) -> io::Result<Opened> {
    tcp::watch(stream.get_ref().0)?;
    let exporter = exporter(stream.get_ref().1)?;
    let mut channel = Channel::new(stream.into());
    channel.queue(&Frame::Alive);
    timeout(HANDSHAKE_TIME * 3, channel.fill()).await??;
    Ok(Opened { channel, exporter })
}

fn exporter<Side>(connection: &ConnectionCommon<Side>) -> io::Result<Exporter> {
    if connection.alpn_protocol() != Some(Message::ALPN) {
        return Err(io::Error::other("the other end is not a qtrunk peer"));
    }
    let mut exporter = Exporter::new([0; 48]);
    let exported = connection.export_keying_material(exporter.as_mut_slice(), EXPORTER_LABEL, None);
    exported.map_err(io::Error::other)?;
    Ok(exporter)
}

impl Channel {
    fn new(stream: TlsStream<TcpStream>) -> Box<Self> {
        Box::new(Self {
            stream,
            incoming: Vec::new(),
            outgoing: Vec::new(),
            scratch: vec![0; 16 * 1024].into(),
            heard_at: Instant::now(),
            spoke_at: Instant::now(),
        })
    }

    pub fn queue(&mut self, frame: &Frame) {
        frame.encode_into(&mut self.outgoing);
        self.spoke_at = Instant::now();
    }

    /// Sends what the socket takes now. [`Self::fill`] sends the rest, and meets any error again.
    pub fn push(&mut self) {
        if !self.outgoing.is_empty() {
            let _ = self.poll_send(&mut Context::from_waker(std::task::Waker::noop()));
        }
    }

    /// Sends what is queued while it waits for more to arrive. Cancelling it loses nothing.
    pub async fn fill(&mut self) -> io::Result<()> {
        poll_fn(|context| {
            if self.poll_send(context)?.is_pending() && self.outgoing.len() > BACKLOG_BYTES {
                return Poll::Ready(Err(io::Error::other("it does not read what we send")));
            }
            let mut buffer = ReadBuf::new(&mut self.scratch);
            ready!(Pin::new(&mut self.stream).poll_read(context, &mut buffer))?;
            if buffer.filled().is_empty() {
                return Poll::Ready(Err(ErrorKind::UnexpectedEof.into()));
            }
            self.incoming.extend(buffer.filled());
            self.heard_at = Instant::now();
            Poll::Ready(Ok(()))
        })
        .await
    }

    /// The next frame that has arrived whole.
    pub fn take(&mut self) -> io::Result<Option<Frame>> {
        Ok(Frame::decode(&self.incoming)?.map(|(frame, size)| {
            self.incoming.drain(..size);
            frame
        }))
    }

    /// Sends what is queued, and waits a little for the peer to close too: closing with its
    /// messages unread would reset the connection, and could lose ours.
    pub async fn close(mut self: Box<Self>) {
        let _ = timeout(Duration::from_secs(1), async {
            poll_fn(|context| self.poll_send(context)).await?;
            self.stream.shutdown().await?;
            tokio::io::copy(&mut self.stream, &mut tokio::io::sink()).await
        })
        .await;
    }

    fn poll_send(&mut self, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        while !self.outgoing.is_empty() {
            let taken = ready!(Pin::new(&mut self.stream).poll_write(context, &self.outgoing))?;
            if taken == 0 {
                return Poll::Ready(Err(ErrorKind::WriteZero.into()));
            }
            self.outgoing.drain(..taken);
        }
        Pin::new(&mut self.stream).poll_flush(context)
    }
}
