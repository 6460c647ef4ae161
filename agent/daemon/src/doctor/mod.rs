//! `qtrunk doctor`: checks a site and its links, and says what to do about each fault.
//!
//! The doctor at the leading end visits the other end, where a doctor or the running agent attends
//! to it. Neither disturbs a link that is in use.

mod attendant;
mod finding;
mod interfaces;
mod probe;
mod session;
mod site;
mod visit;

use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use crate::config::{Config, LineConfig, Reach};
pub use attendant::Attendant;
use finding::{Finding, Verdict};
pub use session::ALPN;

/// `wait` is how long the other end's doctor may take to start.
pub fn run(path: &Path, wait: Duration) -> Result<ExitCode> {
    let mut faults = 0;
    let mut show = |findings: Vec<Finding>| {
        for finding in findings {
            faults += usize::from(finding.verdict == Verdict::Fail);
            let _ = writeln!(io::stdout(), "{finding}");
        }
    };
    match Config::read(path) {
        Ok(config) => crate::new_runtime()?.block_on(examine(Arc::new(config), wait, &mut show))?,
        Err(error) => show(vec![Finding::fail(
            "configuration",
            format!("{error:#}"),
            "Correct that, and run the doctor again for the other checks.",
        )]),
    }
    Ok(ExitCode::from(u8::from(faults > 0)))
}

async fn examine(
    config: Arc<Config>,
    wait: Duration,
    show: &mut impl FnMut(Vec<Finding>),
) -> Result<()> {
    show(site::certificates(&config));
    // All lines at once, or doctors at three sites could wait for one another in a ring.
    let lines: Vec<_> = (config.lines.iter())
        .map(|line| tokio::spawn(examine_line(config.clone(), line.clone(), wait)))
        .collect();
    for line in lines {
        show(line.await?);
    }
    Ok(())
}

async fn examine_line(config: Arc<Config>, line: Arc<LineConfig>, wait: Duration) -> Vec<Finding> {
    let mut findings = interfaces::check(&line);
    findings.push(site::key_manager(&config.kme, &line).await);
    findings.extend(match &line.reach {
        Reach::Connect(address) => {
            visit::pay(&config.name, &config.kme, &line, address, wait).await
        }
        Reach::Listen(address) => attendant::receive(&config.kme, &line, *address, wait).await,
    });
    for finding in &mut findings {
        finding.subject = format!("{}: {}", line.name, finding.subject);
    }
    findings
}
