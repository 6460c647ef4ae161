//! Takes in a cipher module. Its signature is checked before its image takes any memory.

use std::sync::Arc;
use std::time::{Duration, Instant};

use aws_lc_rs::digest::{SHA256, digest};
use qtrunk_engine::Ciphers;
use qtrunk_protocol::Failure;
use serde_json::json;
use tokio::time::timeout;
use tonic::{Status, Streaming};

use super::{convert, pb};
use crate::agent::Agent;

const PIECE_TIME: Duration = Duration::from_secs(30);

pub async fn receive(
    agent: &Arc<Agent>,
    by: String,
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
    let audit = agent.audit.clone();
    let digest = hex::encode(digest(&SHA256, &manifest));
    let mut change = json!({"by": by, "action": "put_module", "manifest_sha256": digest});
    if let Ok((module, _)) = &checked {
        (change["module"], change["version"]) = (json!(module.name), json!(module.version));
    }
    let record = move |failure: Option<&Failure>| {
        change["outcome"] = failure.map_or("done", |failure| &failure.reason).into();
        audit.record("change", change);
    };
    let (module, target) = match checked {
        Ok(checked) => checked,
        Err(failure) => {
            record(Some(&failure));
            return Err(refuse(failure));
        }
    };

    // What goes beyond the signed size is not read, and the library says what is wrong.
    while image.len() as u64 <= module.image.bytes
        && let Some(piece) = next(pieces).await?
    {
        image.extend(piece.image_piece);
    }
    let download = start.elapsed();

    let (modules, target) = (agent.modules.clone(), target.clone());
    let add = move || {
        let added = modules.add([&manifest, &signature, &image], &target, download);
        record(added.as_ref().err());
        added
    };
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
