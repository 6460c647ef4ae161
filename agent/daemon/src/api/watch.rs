//! The stream of lines. A slow reader gets the latest state, and costs no memory for the rest.

use std::sync::Arc;
use std::time::Duration;

use qtrunk_protocol::{Failure, FailureKind};
use tokio::sync::mpsc;
use tokio::time::{MissedTickBehavior, interval, sleep};
use tonic::Status;
use tonic::codegen::tokio_stream::wrappers::ReceiverStream;

use super::{convert, pb};
use crate::agent::Agent;
use crate::line::Snapshot;

/// The steps of a quick change go out as one message, after its caller has had the answer.
const SETTLE: Duration = Duration::from_millis(20);

type Item = Result<pb::Line, Status>;

pub fn start(
    agent: Arc<Agent>,
    request: &pb::WatchLinesRequest,
) -> Result<ReceiverStream<Item>, Failure> {
    let seconds = request.interval_s.unwrap_or(1.0);
    if !(0.01..=86400.0).contains(&seconds) {
        let reason = format!("interval_s: must be from 0.01 to 86400, not {seconds:?}");
        return Err(Failure::new(FailureKind::Invalid, reason));
    }
    let (output, stream) = mpsc::channel(1);
    let period = Duration::from_secs_f64(seconds);
    tokio::spawn(follow(agent, period, request.with_traffic, output));
    Ok(stream.into())
}

/// What the reader last got of a line.
struct Sent {
    snapshot: Arc<Snapshot>,
    ciphers: Vec<pb::Cipher>,
}

async fn follow(agent: Arc<Agent>, period: Duration, traffic: bool, output: mpsc::Sender<Item>) {
    let mut changed = agent.changed.subscribe();
    let mut ticks = interval(period);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let mut sent: Vec<Option<Sent>> = agent.lines.iter().map(|_| None).collect();
    loop {
        let tick = tokio::select! {
            biased;
            () = output.closed() => return,
            _ = ticks.tick() => true,
            _ = changed.changed() => { sleep(SETTLE).await; changed.mark_unchanged(); false }
        };
        for (line, sent) in agent.lines.iter().zip(&mut sent) {
            let counted = convert::traffic(line, traffic && tick).await;
            let snapshot = line.snapshot();
            let sampled = counted.is_some();
            let message = convert::line(&agent, line, &snapshot, counted);
            let is_news = sent.as_ref().is_none_or(|sent| {
                sent.snapshot.differs_beyond_keys(&snapshot)
                    || sent.ciphers != message.ciphers
                    || tick && sent.snapshot != snapshot
            });
            if is_news || sampled {
                let ciphers = message.ciphers.clone();
                *sent = Some(Sent { snapshot, ciphers });
                if output.send(Ok(message)).await.is_err() {
                    return;
                }
            }
        }
    }
}
