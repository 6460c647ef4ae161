//! TCP connections that fail soon when their path does, and are made soon after it returns.
//!
//! Left to itself, TCP doubles its pause at each loss, so a connection stays dead for up to twice
//! as long as its path. And one whose other end has restarted looks like one that is idle.

use std::collections::VecDeque;
use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::time::Duration;

use socket2::{SockRef, TcpKeepalive};
use tokio::net::{TcpSocket, TcpStream, ToSocketAddrs, lookup_host};
use tokio::task::JoinSet;
use tokio::time::timeout;

/// Segments of this size pass wherever the smallest cells do. Larger ones would stall the handshake
/// on a path that drops them without notice. The other end keeps to it too.
const SEGMENT_BYTES: u32 = 1160;
/// How long the other host may take to acknowledge. A slow program there does not count.
const UNACKNOWLEDGED: Duration = Duration::from_secs(2);
const PROBE: Duration = Duration::from_secs(1);
const NEXT_ATTEMPT: Duration = Duration::from_millis(400);

/// Attempts overlap, and take turns at the host's addresses, until each of those has failed.
pub async fn connect(host_and_port: impl ToSocketAddrs) -> io::Result<TcpStream> {
    let mut addresses: VecDeque<_> = lookup_host(host_and_port).await?.collect();
    let mut attempts = JoinSet::new();
    let mut failure = ErrorKind::NotFound.into();
    while let Some(&address) = addresses.front() {
        addresses.rotate_left(1);
        attempts.spawn(async move { (address, attempt(address).await) });
        if let Ok(Some(ended)) = timeout(NEXT_ATTEMPT, attempts.join_next()).await {
            match ended? {
                (_, Ok(stream)) => return Ok(stream),
                (failed, Err(error)) => {
                    addresses.retain(|&address| address != failed);
                    failure = error;
                }
            }
        }
    }
    Err(failure)
}

/// For a connection that was accepted.
pub fn watch(stream: &TcpStream) -> io::Result<()> {
    limit_patience(&SockRef::from(stream))
}

async fn attempt(address: SocketAddr) -> io::Result<TcpStream> {
    let socket = match address {
        SocketAddr::V4(_) => TcpSocket::new_v4()?,
        SocketAddr::V6(_) => TcpSocket::new_v6()?,
    };
    SockRef::from(&socket).set_tcp_mss(SEGMENT_BYTES)?;
    limit_patience(&SockRef::from(&socket))?;
    socket.set_nodelay(true)?;
    socket.connect(address).await
}

fn limit_patience(socket: &SockRef<'_>) -> io::Result<()> {
    socket.set_tcp_keepalive(&TcpKeepalive::new().with_time(PROBE).with_interval(PROBE))?;
    socket.set_tcp_user_timeout(Some(UNACKNOWLEDGED))
}
