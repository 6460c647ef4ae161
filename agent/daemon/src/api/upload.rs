//! Takes in a cipher module. Its signature is checked before its image takes any memory.

use std::sync::Arc;
use std::time::{Duration, Instant};

use qtrunk_engine::Ciphers;
use qtrunk_protocol::Failure;
use tokio::time::timeout;
use tonic::{Status, Streaming};

use super::{convert, pb};
use crate::agent::Agent;

const PIECE_TIME: Duration = Duration::from_secs(30);

pub async fn receive(
    agent: &Arc<Agent>,
    pieces: &mut Streaming<pb::PutModuleRequest>,
) -> Result<pb::PutModuleResponse, Status> {
    let refuse = |failure: Failure| convert::status(&failure, &agent.config.name);
    let start = Instant::now();
    let pb::PutModuleRequest {
        manifest,
        signature,
        image_piece: mut image,
    } = next(pieces).await?.unwrap_or_default();

    let target_of = |line: &crate::line::Line| match line.engine.ciphers() {
        Ciphers::Modules(target) => Some(target),
        Ciphers::BuiltIn(_) => None,
    };
    let targets: Vec<_> = agent.lines.iter().filter_map(target_of).collect();
    let checked = agent.modules.check(&manifest, &signature, &targets);
    let (module, target) = checked.map_err(refuse)?;

    // What goes beyond the signed size is not read, and the library says what is wrong.
    while image.len() as u64 <= module.image.bytes
        && let Some(piece) = next(pieces).await?
    {
        image.extend(piece.image_piece);
    }
    let download = start.elapsed();

    let (modules, target) = (agent.modules.clone(), target.clone());
    let add = move || modules.add([&manifest, &signature, &image], &target, download);
    let added = tokio::task::spawn_blocking(add).await;
    let verify = added.map_err(|_| Status::unavailable("the agent is stopping"))?;
    Ok(pb::PutModuleResponse {
        module: module.name,
        version: module.version,
        ciphers: module.ciphers.into_iter().map(|c| c.name).collect(),
        download_s: download.as_secs_f64(),
        verify_s: verify.map_err(refuse)?.as_secs_f64(),
    })
}

async fn next(
    pieces: &mut Streaming<pb::PutModuleRequest>,
) -> Result<Option<pb::PutModuleRequest>, Status> {
    let late = |_| Status::deadline_exceeded("the module's next piece did not come");
    timeout(PIECE_TIME, pieces.message()).await.map_err(late)?
}
