//! Shows on standard error how far a long run has come.

use std::io::{IsTerminal, stderr};
use std::time::{Duration, Instant};

pub struct Progress {
    started: Instant,
    next: Instant,
    on_terminal: bool,
    line_open: bool,
}

impl Progress {
    pub fn new() -> Self {
        let started = Instant::now();
        let on_terminal = stderr().is_terminal();
        Self {
            started,
            next: started + Self::interval(on_terminal),
            on_terminal,
            line_open: false,
        }
    }

    fn interval(on_terminal: bool) -> Duration {
        Duration::from_secs(if on_terminal { 1 } else { 5 })
    }

    pub fn show(&mut self, fraction: f64, frames: u64) {
        let now = Instant::now();
        if now < self.next || frames == 0 {
            return;
        }
        self.next = now + Self::interval(self.on_terminal);
        let mut text = format!("{:5.1}%, {frames} frames delivered", 100.0 * fraction);
        if fraction > 0.0 {
            let left = (now - self.started).as_secs_f64() * (1.0 - fraction) / fraction;
            text += &format!(", about {left:.0} s to go");
        }
        self.clear();
        self.line_open = self.on_terminal;
        eprint!("{text}{}", if self.on_terminal { "" } else { "\n" });
    }

    pub fn clear(&mut self) {
        if std::mem::take(&mut self.line_open) {
            eprint!("\r\x1b[K");
        }
    }
}
