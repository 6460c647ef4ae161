//! The gRPC API, with health and reflection, and the metrics, over mutual TLS.

mod convert;
mod metrics;
mod service;
mod upload;
mod watch;

mod pb {
    tonic::include_proto!("qtrunk.agent.v1");

    pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));
}

use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use hyper::body::Incoming;
use hyper::server::conn::http2;
use hyper::service::service_fn;
use hyper::{Request, Response};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use qtrunk_tls::Profile;
use tokio::time::timeout;
use tonic::body::Body;
use tonic::codegen::{BoxFuture, Service};
use tonic::server::NamedService;

use crate::agent::Agent;
use crate::config::ApiConfig;
use crate::crowd::Crowd;
use crate::listener::{Accepted, Listener};
use crate::log::Throttled;
use pb::agent_service_server::AgentServiceServer;
use service::Api;

const CONNECTIONS: usize = 64;
const CALLS_PER_CONNECTION: u32 = 128;
/// A piece of a module, with its manifest and signature.
const MESSAGE_BYTES: usize = (1024 + 128) * 1024;
/// How long calls may go on over a connection that was checked against earlier TLS files.
const DRAIN_TIME: Duration = Duration::from_secs(10);

type Reply = BoxFuture<Response<Body>, Infallible>;
type Route = (
    &'static str,
    Box<dyn Fn(Request<Incoming>) -> Reply + Send + Sync>,
);

/// The name under which a caller was admitted.
#[derive(Clone)]
struct Caller(Arc<str>);

pub async fn start(agent: &Arc<Agent>) -> Result<()> {
    if let Some(config) = &agent.config.api {
        start_grpc(agent.clone(), config).await?;
    }
    if let Some(config) = &agent.config.metrics {
        metrics::start(agent.clone(), config)?;
    }
    Ok(())
}

async fn start_grpc(agent: Arc<Agent>, config: &ApiConfig) -> Result<()> {
    let (reporter, health) = tonic_health::server::health_reporter();
    reporter.set_serving::<AgentServiceServer<Api>>().await;
    let reflection = || {
        tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(pb::DESCRIPTORS)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
    };
    let api = AgentServiceServer::new(Api::new(agent.clone()));
    let routes: Arc<[Route]> = Arc::new([
        route(api.max_decoding_message_size(MESSAGE_BYTES)),
        route(health),
        route(reflection().build_v1()?),
        route(reflection().build_v1alpha()?),
    ]);

    listen("api", config, b"h2", move |accepted| {
        serve(accepted, routes.clone(), agent.api_reloaded.subscribe())
    })
}

/// Serves the clients that a table of the configuration names.
fn listen<Serving: Future<Output = ()> + Send + 'static>(
    table: &str,
    config: &ApiConfig,
    protocol: &[u8],
    serve: impl Fn(Accepted) -> Serving + Send + 'static,
) -> Result<()> {
    let mut tls = config.credentials.server_config(Profile::Compatible);
    tls.alpn_protocols = vec![protocol.into()];
    let listener = Listener::bind(config.listen, tls, &config.clients);
    let mut listener = listener.with_context(|| format!("{table}.listen: {}", config.listen))?;
    let mut log = Throttled::new(table.into());
    tokio::spawn(async move {
        let mut connections = Crowd::new(CONNECTIONS);
        loop {
            tokio::select! {
                Some(()) = connections.next() => {}
                accepted = listener.accept() => {
                    let client = accepted.client.clone();
                    if let Some(client) = connections.admit(client, |_| false, serve(accepted)) {
                        log.say(format_args!("too many connections: closed the oldest of {client}"));
                    }
                }
            }
        }
    });
    Ok(())
}

/// Generated services are always ready for a call.
fn route<S>(service: S) -> Route
where
    S: Service<Request<Incoming>, Future = Reply> + NamedService + Clone + Send + Sync + 'static,
{
    (S::NAME, Box::new(move |call| service.clone().call(call)))
}

async fn serve(
    accepted: Accepted,
    routes: Arc<[Route]>,
    mut reloaded: tokio::sync::watch::Receiver<()>,
) {
    let caller = Caller(accepted.client.into());
    let dispatch = service_fn(move |mut call: Request<Incoming>| -> Reply {
        call.extensions_mut().insert(caller.clone());
        let service = call.uri().path().split('/').nth(1);
        match routes.iter().find(|(name, _)| Some(*name) == service) {
            Some((_, handle)) => handle(call),
            None => Box::pin(async { Ok(tonic::Status::unimplemented("").into_http()) }),
        }
    });
    let connection = http2::Builder::new(TokioExecutor::new())
        .timer(TokioTimer::new())
        .keep_alive_interval(Duration::from_secs(60))
        .max_concurrent_streams(CALLS_PER_CONNECTION)
        .serve_connection(TokioIo::new(accepted.stream), dispatch);
    let mut connection = pin!(connection);
    tokio::select! {
        _ = &mut connection => {}
        _ = reloaded.changed() => {
            connection.as_mut().graceful_shutdown();
            let _ = timeout(DRAIN_TIME, connection).await;
        }
    }
}
