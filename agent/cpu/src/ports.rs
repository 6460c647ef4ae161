//! The ten client ports, and where frames from the line go.

use std::thread;
use std::time::Duration;

use qtrunk_engine::line::CLIENT_PORTS;
use qtrunk_engine::{Carrier, PortCounters};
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
    /// As it was last set on all of them. Until then they are left as they were found.
    carrier: Option<bool>,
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

    /// A dropped carrier is dropped again each time, for an interface may have been replaced.
    pub fn set_carrier(&mut self, carrier: Carrier, is_sending: bool) -> Result<(), String> {
        let up = match carrier {
            Carrier::Always if self.carrier.is_none() => return Ok(()),
            Carrier::Always => true,
            Carrier::WhileSending => is_sending,
            Carrier::Dropped => false,
        };
        let mut outcome = Ok(());
        if self.carrier != Some(true) || !up {
            for (number, port) in self.all.iter().enumerate() {
                if let Some(Err(error)) = port.client.as_ref().map(|c| c.set_carrier(up)) {
                    outcome = Err(format!("port {number}: {error}"));
                }
            }
        }
        self.carrier = Some(up && outcome.is_ok());
        outcome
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
