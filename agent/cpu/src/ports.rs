//! The ten client ports, and where frames from the line go.

use std::thread;
use std::time::Duration;

use qtrunk_engine::PortCounters;
use qtrunk_engine::line::CLIENT_PORTS;
use qtrunk_ports::Client;

use crate::traffic::Checker;

/// A backlog of cells can hold thousands of small frames, and a socket behind a TAP device has room
/// for 256 by default. So after half as many, the thread pauses to let the host read them.
const BURST_FRAMES: usize = 128;
const SMALL_FRAME_BYTES: usize = 256;
const PAUSE: Duration = Duration::from_micros(100);

#[derive(Default)]
pub struct Port {
    pub client: Option<Client>,
    /// Its device has failed, and is left alone until the next tick.
    pub resting: bool,
    /// Without what the client counts itself.
    pub counters: PortCounters,
    /// Small frames since the last flush.
    burst: usize,
}

#[derive(Default)]
pub struct Ports {
    pub all: [Port; CLIENT_PORTS],
    pub checker: Option<Checker>,
}

impl Ports {
    pub fn deliver(&mut self, number: u8, frame: &[u8]) {
        let port = &mut self.all[usize::from(number)];
        match (&mut port.client, &mut self.checker) {
            (Some(client), _) => {
                client.send(frame);
                port.burst += usize::from(frame.len() <= SMALL_FRAME_BYTES && client.is_tap());
                if port.burst == BURST_FRAMES {
                    self.flush();
                    thread::sleep(PAUSE);
                }
            }
            (None, Some(checker)) => {
                checker.check(number, frame);
                port.counters.out_frames += 1;
                port.counters.out_bytes += frame.len() as u64;
            }
            (None, None) => port.counters.out_dropped_overflow += 1,
        }
    }

    pub fn flush(&mut self) {
        for port in &mut self.all {
            port.client.iter_mut().for_each(Client::flush);
            port.burst = 0;
        }
    }
}

impl Port {
    pub fn all_counters(&self) -> PortCounters {
        let own = self.counters;
        let Some(device) = self.client.as_ref().map(Client::counters) else {
            return own;
        };
        PortCounters {
            in_frames: own.in_frames,
            in_bytes: own.in_bytes,
            in_dropped_no_key: own.in_dropped_no_key,
            in_dropped_overflow: own.in_dropped_overflow + device.in_dropped_overflow,
            in_dropped_size: own.in_dropped_size + device.in_dropped_size,
            ..device
        }
    }
}
