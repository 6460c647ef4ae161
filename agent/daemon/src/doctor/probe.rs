//! One end of a test of the line: frames the size of a cell, sent as the engine sends them.

use std::io::{self, ErrorKind};
use std::net::{SocketAddr, UdpSocket};
use std::sync::Arc;
use std::time::Duration;

use qtrunk_engine::line::{CELL_LIMIT_BYTES, FCS_BYTES};
use qtrunk_ports::{LineConfig as Medium, LineReceiver, LineSender, open_line};
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep};

use crate::config::{EngineConfig, LineConfig};

const COPIES: usize = 3;
/// Counted from a message that left after the probes, so the path's delay is not part of it.
const PATIENCE: Duration = Duration::from_millis(250);
/// MACsec's EtherType, then a version bit that no cell has, so an engine only counts the probe.
const NOT_A_CELL: [u8; 4] = [0x88, 0xe5, 0xff, 0xff];

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Port {
    Board,
    Ethernet,
    Udp,
    /// The running agent has the line's own UDP port, so probes use this one.
    SpareUdp(u16),
}

impl Port {
    pub fn of(line: &LineConfig) -> io::Result<Self> {
        Ok(match medium(line) {
            None => Self::Board,
            Some(Medium::Ethernet { .. }) => Self::Ethernet,
            Some(Medium::Udp { bind, .. }) => match UdpSocket::bind(bind) {
                Err(error) if error.kind() == ErrorKind::AddrInUse => {
                    let spare = UdpSocket::bind(SocketAddr::new(bind.ip(), 0))?;
                    Self::SpareUdp(spare.local_addr()?.port())
                }
                bound => bound.map(|_| Self::Udp)?,
            },
        })
    }
}

fn medium(line: &LineConfig) -> Option<&Medium> {
    match &line.engine {
        EngineConfig::Cpu(engine) => Some(&engine.line),
        EngineConfig::Fpga { .. } | EngineConfig::Rtl { .. } => None,
    }
}

pub struct Probe {
    sender: LineSender,
    receiver: LineReceiver,
    line: Arc<LineConfig>,
    mark: [u8; 16],
}

impl Probe {
    /// `mark` tells this session's probes from all else on the line.
    pub async fn open(
        line: Arc<LineConfig>,
        [own, far]: [Port; 2],
        mark: [u8; 16],
    ) -> io::Result<Self> {
        let mut medium = medium(&line).ok_or(ErrorKind::Unsupported)?.clone();
        if let Medium::Udp { bind, peer } = &mut medium {
            if let Port::SpareUdp(port) = own {
                bind.set_port(port);
            }
            if let (Port::SpareUdp(port), Some((host, _))) = (far, peer.rsplit_once(':')) {
                *peer = format!("{host}:{port}");
            }
        }
        // It may look up a name, and this thread may be keying a link.
        let (sender, receiver) = tokio::task::spawn_blocking(move || open_line(&medium)).await??;
        Ok(Self {
            sender,
            receiver,
            line,
            mark,
        })
    }

    /// The largest cell, with FCS, that the engine would send now.
    pub fn limit(&mut self) -> io::Result<usize> {
        Ok(self.sender.maintain()?.min(self.line.cells.cell_limit))
    }

    pub fn send(&mut self, size: usize) {
        let cells = &self.line.cells;
        let mut frame = [
            &cells.destination[..],
            &cells.source,
            &NOT_A_CELL,
            &self.mark,
        ]
        .concat();
        let (least, most) = CELL_LIMIT_BYTES.into_inner();
        frame.resize(size.clamp(least, most) - FCS_BYTES, 0);
        for _ in 0..COPIES {
            self.sender.send(&frame, &[frame.len() as u16]);
        }
    }

    pub async fn hears(&mut self, size: usize) -> bool {
        let deadline = Instant::now() + PATIENCE;
        let mut heard = false;
        loop {
            let late = Instant::now() > deadline;
            let more = self.receiver.receive(|frame| {
                heard |= frame.len() + FCS_BYTES == size && frame.get(16..32) == Some(&self.mark);
            });
            if heard || late {
                return heard;
            }
            match more {
                true => tokio::task::yield_now().await,
                false => sleep(Duration::from_millis(2)).await,
            }
        }
    }
}
