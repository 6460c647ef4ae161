//! One kept-alive HTTP/1.1 connection over mutual TLS. No request is ever sent twice.

use std::error::Error as _;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use http_body_util::{BodyExt, Limited};
use hyper::client::conn::http1;
use hyper::header::{ACCEPT, CONTENT_TYPE, HOST};
use hyper::{Method, StatusCode};
use hyper_util::rt::TokioIo;
use qtrunk_tls::{Credentials, Fingerprint, Profile, tcp};
use tokio::task::AbortHandle;
use tokio::time::{Instant, timeout};
use tokio_rustls::TlsConnector;
use zeroize::Zeroizing;

use crate::settings::Endpoint;
use crate::{Error, Kind, Result};

const MAX_HEAD_BYTES: usize = 64 << 10;
const MAX_BODY_BYTES: usize = 1 << 20;
/// A KME may be about to close a connection that was idle for longer.
const MAX_IDLE: Duration = Duration::from_secs(30);
/// A new handshake notices a certificate that has expired since.
const MAX_AGE: Duration = Duration::from_secs(600);

/// A POST if it has a body, and otherwise a GET.
pub struct Request {
    pub path: String,
    pub json: Option<String>,
}

pub struct Reply {
    pub status: StatusCode,
    pub body: Zeroizing<Vec<u8>>,
}

struct Connection {
    sender: http1::SendRequest<String>,
    driver: AbortHandle,
    credentials_version: Fingerprint,
    opened: Instant,
    used: Instant,
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.driver.abort();
    }
}

pub struct Https {
    endpoint: Endpoint,
    credentials: Credentials,
    connector: TlsConnector,
    idle: Option<Connection>,
}

impl Https {
    pub fn new(endpoint: Endpoint, credentials: &Credentials) -> Self {
        let config = credentials.client_config(Profile::Compatible, endpoint.expect.clone());
        Self {
            endpoint,
            credentials: credentials.clone(),
            connector: Arc::new(config).into(),
            idle: None,
        }
    }

    pub async fn send(&mut self, request: Request) -> Result<Reply> {
        let limit = self.endpoint.timeout;
        let late = || io::Error::other(format!("no answer within {limit:?}"));
        let outcome = timeout(limit, self.exchange(request)).await;
        outcome.unwrap_or_else(|_| Err(late())).map_err(|error| {
            let about_tls = (error.get_ref()).is_some_and(|inner| inner.is::<rustls::Error>());
            let kind = match about_tls {
                true => Kind::Refused,
                false => Kind::Unreachable,
            };
            let (kme, cause) = (&self.endpoint.authority, qtrunk_tls::explain(&error));
            Error::new(kind, format!("the KME at {kme}: {cause}"))
        })
    }

    /// Holds the connection itself, so that one with a request in flight is never used again.
    async fn exchange(&mut self, request: Request) -> io::Result<Reply> {
        let mut builder = hyper::Request::get(request.path)
            .header(HOST, &self.endpoint.authority)
            .header(ACCEPT, "application/json");
        if request.json.is_some() {
            builder = (builder.method(Method::POST)).header(CONTENT_TYPE, "application/json");
        }
        let request = (builder.body(request.json.unwrap_or_default())).map_err(io::Error::other)?;

        let mut connection = match self.reusable().await {
            Some(connection) => connection,
            None => self.connect().await?,
        };
        let response = (connection.sender.send_request(request).await).map_err(cause_of)?;
        let status = response.status();
        let mut body = Zeroizing::new(Vec::new());
        match Limited::new(response, MAX_BODY_BYTES).collect().await {
            Ok(collected) => body.extend_from_slice(&collected.to_bytes()),
            Err(error) => return Err(io::Error::other(format!("its reply broke off: {error}"))),
        }
        connection.used = Instant::now();
        self.idle = Some(connection);
        Ok(Reply { status, body })
    }

    async fn reusable(&mut self) -> Option<Connection> {
        let mut connection = self.idle.take()?;
        let fresh = connection.used.elapsed() < MAX_IDLE
            && connection.opened.elapsed() < MAX_AGE
            && connection.credentials_version == self.credentials.version();
        (fresh && connection.sender.ready().await.is_ok()).then_some(connection)
    }

    async fn connect(&self) -> io::Result<Connection> {
        let credentials_version = self.credentials.version();
        let host = self.endpoint.host.clone();
        let tcp = tcp::connect((host.to_str().as_ref(), self.endpoint.port)).await?;
        let tls = self.connector.connect(host, tcp).await?;
        let (sender, driver) = http1::Builder::new()
            .title_case_headers(true) // some embedded servers know no other spelling
            .max_buf_size(MAX_HEAD_BYTES)
            .handshake(TokioIo::new(tls))
            .await
            .map_err(cause_of)?;
        Ok(Connection {
            sender,
            driver: tokio::spawn(driver).abort_handle(),
            credentials_version,
            opened: Instant::now(),
            used: Instant::now(),
        })
    }
}

/// In TLS 1.3, a refusal of our certificate arrives only in place of the first reply.
fn cause_of(error: hyper::Error) -> io::Error {
    let io = std::iter::successors(error.source(), |&cause| cause.source())
        .find_map(|cause| cause.downcast_ref::<io::Error>());
    match io.and_then(|io| io.get_ref()?.downcast_ref::<rustls::Error>()) {
        Some(tls) => io::Error::other(tls.clone()),
        None if error.is_parse() => io::Error::other(error),
        None => io::Error::other("it hung up without a reply"),
    }
}
