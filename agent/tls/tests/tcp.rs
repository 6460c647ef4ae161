use std::io::ErrorKind;
use std::net::{SocketAddr, TcpListener, TcpStream};

use qtrunk_tls::tcp;
use socket2::SockRef;

fn listener() -> (TcpListener, SocketAddr) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    (listener, address)
}

fn connect(addresses: &[SocketAddr]) -> Result<SocketAddr, ErrorKind> {
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    let runtime = runtime.enable_all().build().unwrap();
    let stream = runtime.block_on(tcp::connect(addresses));
    Ok(stream.map_err(|error| error.kind())?.peer_addr().unwrap())
}

#[test]
fn an_address_that_refuses_or_never_answers_does_not_hide_the_next() {
    let (_open, good) = listener();
    let (_, refusing) = listener();
    // A listener whose queue is full drops further requests without a word.
    let (full, mute) = listener();
    SockRef::from(&full).listen(0).unwrap();
    let _queued = TcpStream::connect(mute).unwrap();

    assert_eq!(connect(&[refusing, mute, good]), Ok(good));
    assert_eq!(connect(&[refusing]), Err(ErrorKind::ConnectionRefused));
    assert_eq!(connect(&[mute]), Err(ErrorKind::TimedOut));
}
