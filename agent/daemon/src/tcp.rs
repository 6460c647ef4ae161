//! TCP connections to a peer.

use std::io::{self, ErrorKind};
use std::net::SocketAddr;

use socket2::SockRef;
use tokio::net::{TcpSocket, TcpStream, lookup_host};

/// Segments of this size pass wherever the smallest cells do. Larger ones would stall the handshake
/// on a path that drops them without notice. The other end keeps to it too.
const SEGMENT_BYTES: u32 = 1160;

/// `address` is a host and a port.
pub async fn connect(address: &str) -> io::Result<TcpStream> {
    let mut outcome = Err(ErrorKind::NotFound.into());
    for address in lookup_host(address).await? {
        outcome = connect_to(address).await;
        if outcome.is_ok() {
            break;
        }
    }
    outcome
}

async fn connect_to(address: SocketAddr) -> io::Result<TcpStream> {
    let socket = match address {
        SocketAddr::V4(_) => TcpSocket::new_v4()?,
        SocketAddr::V6(_) => TcpSocket::new_v6()?,
    };
    SockRef::from(&socket).set_tcp_mss(SEGMENT_BYTES)?;
    socket.set_nodelay(true)?;
    socket.connect(address).await
}
