//! Takes TLS connections from the named clients, at a bounded cost however many others knock.
//!
//! Each listener does its handshakes on a thread of its own, so that a flood holds up neither keys
//! nor calls.

use std::collections::VecDeque;
use std::io;
use std::net::{IpAddr, Ipv6Addr, SocketAddr};
use std::os::fd::AsFd;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use qtrunk_tls::{explain, has_name, names};
use rustls::ServerConfig;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;

use crate::crowd::Crowd;
use crate::log::Throttled;

pub const HANDSHAKE_TIME: Duration = Duration::from_secs(10);
/// Connections that have sent nothing yet, and as many again that are in their handshake.
const STRANGERS: usize = 128;
/// Sources of the latest clients that were admitted.
const KNOWN_SOURCES: usize = 16;

pub struct Accepted {
    pub stream: TlsStream<TcpStream>,
    pub client: String,
}

/// Dropping it ends the thread.
pub struct Listener(mpsc::Receiver<Accepted>);

struct Door {
    socket: TcpListener,
    acceptor: TlsAcceptor,
    clients: Arc<[String]>,
    silent: Crowd<IpAddr, Option<(TcpStream, SocketAddr)>>,
    handshakes: Crowd<IpAddr, (io::Result<Accepted>, SocketAddr)>,
    known: VecDeque<IpAddr>,
    log: Throttled,
}

impl Listener {
    pub fn bind(address: SocketAddr, tls: ServerConfig, clients: &[String]) -> io::Result<Self> {
        let socket = std::net::TcpListener::bind(address)?;
        socket.set_nonblocking(true)?;
        let (clients, (admitted, inbox)) = (clients.into(), mpsc::channel(1));
        let serve = async move {
            let door = Door {
                socket: TcpListener::from_std(socket)?,
                acceptor: Arc::new(tls).into(),
                clients,
                silent: Crowd::new(STRANGERS),
                handshakes: Crowd::new(STRANGERS),
                known: VecDeque::new(),
                log: Throttled::new(format!("listener {address}")),
            };
            door.serve(admitted).await;
            io::Result::Ok(())
        };
        let thread = thread::Builder::new().name("listener".into());
        let run = || crate::new_runtime()?.block_on(serve);
        thread.spawn(|| run().expect("a new thread can watch a socket"))?;
        Ok(Self(inbox))
    }

    /// The connection belongs to the runtime that is current.
    pub async fn accept(&mut self) -> Accepted {
        loop {
            let mut accepted = self
                .0
                .recv()
                .await
                .expect("the thread outlives its listener");
            let socket = accepted.stream.get_mut().0;
            let copy = socket.as_fd().try_clone_to_owned();
            if let Ok(copy) = copy.and_then(|copy| TcpStream::from_std(copy.into())) {
                *socket = copy;
                return accepted;
            }
        }
    }
}

impl Door {
    async fn serve(mut self, admitted: mpsc::Sender<Accepted>) {
        loop {
            tokio::select! {
                biased;
                () = admitted.closed() => return,
                Some((outcome, from)) = self.handshakes.next() => match outcome {
                    Ok(accepted) => {
                        self.known.retain(|known| *known != source(from));
                        self.known.truncate(KNOWN_SOURCES - 1);
                        self.known.push_front(source(from));
                        let _ = admitted.send(accepted).await;
                    }
                    Err(error) => self.log.say(format_args!("refused {from}: {}", explain(&error))),
                },
                Some(spoken) = self.silent.next() => self.shake_hands(spoken),
                connection = self.socket.accept() => match connection {
                    Ok((stream, from)) => {
                        self.await_speech(stream, from);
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

    fn await_speech(&mut self, stream: TcpStream, from: SocketAddr) {
        let speech = async move {
            let first = timeout(HANDSHAKE_TIME, stream.peek(&mut [0])).await;
            matches!(first, Ok(Ok(1))).then_some((stream, from))
        };
        let is_known = |source: &IpAddr| self.known.contains(source);
        self.silent.admit(source(from), is_known, speech);
    }

    fn shake_hands(&mut self, spoken: Option<(TcpStream, SocketAddr)>) {
        let Some((stream, from)) = spoken else {
            return;
        };
        let handshake = handshake(self.acceptor.clone(), stream, self.clients.clone());
        let in_time = async move {
            let outcome = timeout(HANDSHAKE_TIME, handshake).await;
            (outcome.unwrap_or_else(|late| Err(late.into())), from)
        };
        let is_known = |source: &IpAddr| self.known.contains(source);
        self.handshakes.admit(source(from), is_known, in_time);
    }
}

/// One host may have all addresses of an IPv6 network.
fn source(from: SocketAddr) -> IpAddr {
    match from.ip().to_canonical() {
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
        address => address,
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
