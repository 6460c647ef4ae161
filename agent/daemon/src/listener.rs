//! Takes TLS connections from the named clients, at a bounded cost however many others knock.

use std::collections::VecDeque;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use qtrunk_tls::{explain, has_name, names};
use rustls::ServerConfig;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;

use crate::log::Throttled;

pub const HANDSHAKE_TIME: Duration = Duration::from_secs(10);
/// One more than this ends the oldest, so that idle connections cannot lock a client out.
const HANDSHAKES: usize = 128;

pub struct Accepted {
    pub stream: TlsStream<TcpStream>,
    pub client: String,
}

pub struct Listener {
    socket: TcpListener,
    acceptor: TlsAcceptor,
    clients: Arc<[String]>,
    handshakes: JoinSet<Result<Accepted, String>>,
    oldest_first: VecDeque<AbortHandle>,
    log: Throttled,
}

impl Listener {
    /// The listener belongs to the runtime that is current.
    pub fn bind(address: SocketAddr, tls: ServerConfig, clients: &[String]) -> io::Result<Self> {
        let socket = std::net::TcpListener::bind(address)?;
        socket.set_nonblocking(true)?;
        Ok(Self {
            socket: TcpListener::from_std(socket)?,
            acceptor: Arc::new(tls).into(),
            clients: clients.into(),
            handshakes: JoinSet::new(),
            oldest_first: VecDeque::new(),
            log: Throttled::new(format!("listener {address}")),
        })
    }

    pub async fn accept(&mut self) -> Accepted {
        loop {
            tokio::select! {
                biased;
                Some(ended) = self.handshakes.join_next() => match ended {
                    Ok(Ok(accepted)) => return accepted,
                    Ok(Err(refusal)) => self.log.say(refusal),
                    Err(_evicted) => {}
                },
                connection = self.socket.accept() => match connection {
                    Ok((stream, from)) => {
                        self.begin(stream, from);
                        // Lets the handshakes run, and those that were ended close their sockets.
                        tokio::task::yield_now().await;
                    }
                    Err(error) => {
                        self.log.say(format_args!("cannot accept: {error}"));
                        sleep(Duration::from_millis(100)).await;
                    }
                },
            }
        }
    }

    fn begin(&mut self, stream: TcpStream, from: SocketAddr) {
        self.oldest_first.retain(|task| !task.is_finished());
        if self.oldest_first.len() >= HANDSHAKES
            && let Some(oldest) = self.oldest_first.pop_front()
        {
            oldest.abort();
        }
        let handshake = handshake(self.acceptor.clone(), stream, self.clients.clone());
        self.oldest_first
            .push_back(self.handshakes.spawn(async move {
                let result = timeout(HANDSHAKE_TIME, handshake).await;
                let result = result.unwrap_or_else(|late| Err(late.into()));
                result.map_err(|error| format!("refused {from}: {}", explain(&error)))
            }));
    }
}

async fn handshake(
    acceptor: TlsAcceptor,
    stream: TcpStream,
    clients: Arc<[String]>,
) -> io::Result<Accepted> {
    stream.set_nodelay(true)?;
    let stream = acceptor.accept(stream).await?;
    let chain = stream.get_ref().1.peer_certificates();
    let certificate = chain.and_then(<[_]>::first);
    let certificate = certificate.ok_or_else(|| io::Error::other("it has no certificate"))?;
    match clients.iter().find(|name| has_name(certificate, name)) {
        Some(client) => Ok(Accepted {
            client: client.clone(),
            stream,
        }),
        None => Err(io::Error::other(qtrunk_protocol::one_line(&format!(
            "its certificate names {}, not {}",
            names(certificate).join(", "),
            clients.join(" or ")
        )))),
    }
}
