//! The calls of the API.

use std::pin::Pin;
use std::sync::{Arc, Mutex};

use qtrunk_protocol::{Command, Failure, FailureKind, Link, check_name};
use tokio::sync::Semaphore;
use tonic::codegen::tokio_stream::Stream;
use tonic::{Request, Response, Status, Streaming};

use super::pb::agent_service_server::AgentService;
use super::{Caller, convert, pb, upload, watch};
use crate::agent::Agent;
use crate::engine::lock;
use crate::line::{Line, Snapshot};
use crate::log::Throttled;

type Answer<T> = Result<Response<T>, Status>;

pub struct Api {
    agent: Arc<Agent>,
    /// Bounds the memory that module images take.
    uploads: Semaphore,
    log: Mutex<Throttled>,
}

fn caller<T>(request: &Request<T>) -> &str {
    request.extensions().get().map_or("", |Caller(name)| name)
}

impl Api {
    pub fn new(agent: Arc<Agent>) -> Self {
        Self {
            agent,
            uploads: Semaphore::new(2),
            log: Mutex::new(Throttled::new("api".into())),
        }
    }

    /// The lines that carry a link, those that lead first. There are several only where peers
    /// chose the same ID, and none of them may then hide another from a zeroize.
    fn lines_with(&self, id: &str) -> Result<Vec<&Line>, Status> {
        check_name("id", id).map_err(|failure| self.refuse(&failure, None))?;
        let lines = self.agent.lines.iter();
        let mut lines: Vec<_> = lines.filter(|line| line.carries(id)).collect();
        lines.sort_by_key(|line| !line.config.leads());
        if lines.is_empty() {
            return Err(self.no_link(id));
        }
        Ok(lines)
    }

    fn no_link(&self, id: &str) -> Status {
        let failure = Failure::new(FailureKind::NotFound, format!("no link {id}"));
        self.refuse(&failure, None)
    }

    fn refuse(&self, failure: &Failure, line: Option<&Line>) -> Status {
        let peer = line.filter(|_| failure.by_peer).map(|l| &l.config.peer);
        convert::status(failure, peer.unwrap_or(&self.agent.config.name))
    }

    fn note<T>(&self, request: &Request<T>, what: std::fmt::Arguments<'_>) {
        let caller = caller(request);
        lock(&self.log).say(format_args!("{caller} asks to {what}"));
    }

    /// Gives every line the command before it waits for any. The answer is the first line's.
    async fn ask(
        &self,
        by: &str,
        lines: &[&Line],
        command: Command,
    ) -> Result<Arc<Snapshot>, Status> {
        let asked: Vec<_> = lines
            .iter()
            .map(|line| line.ask(by, command.clone()))
            .collect();
        let mut snapshots = Vec::new();
        for (line, answer) in lines.iter().zip(asked) {
            snapshots.push(answer.await.map_err(|f| self.refuse(&f, Some(line)))?);
        }
        Ok(snapshots.swap_remove(0))
    }

    async fn change(
        &self,
        by: &str,
        lines: &[&Line],
        id: &str,
        command: Command,
    ) -> Answer<pb::Link> {
        let snapshot = self.ask(by, lines, command).await?;
        let link = convert::link(&lines[0].config, &snapshot, None);
        link.map(Response::new).ok_or_else(|| self.no_link(id))
    }

    fn line_for(&self, name: &str, link: &Link) -> Result<&Line, Failure> {
        link.check()?;
        let lines = &self.agent.lines;
        let Some(line) = lines.iter().find(|line| line.config.name == name) else {
            let known: Vec<_> = lines.iter().map(|line| line.config.name.as_str()).collect();
            let reason = format!("line: the lines are {}, not {name:?}", known.join(", "));
            return Err(Failure::new(FailureKind::NotFound, reason));
        };
        let elsewhere = |other: &&Line| other.config.name != name && other.carries(&link.id);
        match lines.iter().find(elsewhere) {
            Some(other) if !line.carries(&link.id) => {
                let reason = format!("link {} is on line {}", link.id, other.config.name);
                Err(Failure::new(FailureKind::LineInUse, reason))
            }
            _ => Ok(line),
        }
    }
}

#[tonic::async_trait]
impl AgentService for Api {
    async fn get_agent(&self, request: Request<pb::GetAgentRequest>) -> Answer<pb::Agent> {
        let with_traffic = request.get_ref().with_traffic;
        Ok(Response::new(
            convert::agent(&self.agent, with_traffic).await,
        ))
    }

    async fn get_link(&self, request: Request<pb::GetLinkRequest>) -> Answer<pb::Link> {
        let pb::GetLinkRequest { id, with_traffic } = request.get_ref();
        let line = self.lines_with(id)?[0];
        let traffic = convert::traffic(line, *with_traffic).await;
        let link = convert::link(&line.config, &line.snapshot(), traffic);
        link.map(Response::new).ok_or_else(|| self.no_link(id))
    }

    async fn apply_link(&self, request: Request<pb::ApplyLinkRequest>) -> Answer<pb::Link> {
        let pb::ApplyLinkRequest { id, line, settings } = request.get_ref();
        let link = convert::requested(id.clone(), settings.clone().unwrap_or_default());
        let line = self.line_for(line, &link);
        let line = line.map_err(|failure| self.refuse(&failure, None))?;
        self.change(caller(&request), &[line], id, Command::Apply(link))
            .await
    }

    async fn delete_link(
        &self,
        request: Request<pb::DeleteLinkRequest>,
    ) -> Answer<pb::DeleteLinkResponse> {
        let id = &request.get_ref().id;
        check_name("id", id).map_err(|failure| self.refuse(&failure, None))?;
        self.note(&request, format_args!("delete link {id}"));
        // Any line may be about to create it.
        let lines: Vec<_> = self.agent.lines.iter().collect();
        self.ask(caller(&request), &lines, Command::Delete(id.clone()))
            .await?;
        Ok(Response::new(pb::DeleteLinkResponse {}))
    }

    async fn rotate_key(&self, request: Request<pb::RotateKeyRequest>) -> Answer<pb::Link> {
        let id = &request.get_ref().id;
        let lines = self.lines_with(id)?;
        let command = Command::Rotate(id.clone());
        self.change(caller(&request), &lines[..1], id, command)
            .await
    }

    async fn zeroize_link(&self, request: Request<pb::ZeroizeLinkRequest>) -> Answer<pb::Link> {
        let id = &request.get_ref().id;
        let lines = self.lines_with(id)?;
        self.note(&request, format_args!("zeroize link {id}"));
        self.change(caller(&request), &lines, id, Command::Zeroize(id.clone()))
            .await
    }

    async fn resume_link(&self, request: Request<pb::ResumeLinkRequest>) -> Answer<pb::Link> {
        let id = &request.get_ref().id;
        let lines = self.lines_with(id)?;
        self.note(&request, format_args!("resume link {id}"));
        self.change(caller(&request), &lines, id, Command::Resume(id.clone()))
            .await
    }

    type WatchLinesStream = Pin<Box<dyn Stream<Item = Result<pb::Line, Status>> + Send>>;

    async fn watch_lines(
        &self,
        request: Request<pb::WatchLinesRequest>,
    ) -> Answer<Self::WatchLinesStream> {
        let stream = watch::start(self.agent.clone(), request.get_ref());
        let stream = stream.map_err(|failure| self.refuse(&failure, None))?;
        Ok(Response::new(Box::pin(stream)))
    }

    async fn put_module(
        &self,
        mut request: Request<Streaming<pb::PutModuleRequest>>,
    ) -> Answer<pb::PutModuleResponse> {
        let _turn = self.uploads.acquire().await;
        let by = caller(&request).to_owned();
        let stored = upload::receive(&self.agent, by, request.get_mut()).await?;
        let (name, version) = (&stored.module, stored.version);
        self.note(&request, format_args!("keep module {name} {version}"));
        self.agent.changed.send_replace(());
        Ok(Response::new(stored))
    }
}
