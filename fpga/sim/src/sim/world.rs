//! Two boards back to back with their traffic, on one clock.

use std::io;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard};

use anyhow::{Error, Result};
use qtrunk_shell::Window;

use super::flow::{Flow, Tally};
use super::progress::Progress;
use super::recording::Recording;
use crate::board::time::{MILLISECOND, Time};
use crate::board::{Board, Surroundings};

pub const A: usize = 0;
pub const B: usize = 1;
/// The four quarters of the traffic, and the rest of the run once a port has finished.
pub const PHASES: usize = 5;
const CYCLES_PER_SURVEY: u64 = 64;

pub struct World {
    boards: [Board; 2],
    /// By the board that they enter, then by port.
    pub flows: [Vec<Flow>; 2],
    pub tally: Tally,
    pub line_recording: Option<Recording>,
    pub out_recording: Option<Recording>,
    /// The most rows in use in each buffer, in each phase.
    pub peak_levels: [[u16; 5]; PHASES],
    /// The first failure to read or write a file.
    pub failure: Option<Error>,
    /// Of the flow that is furthest on.
    pub progress: f64,
    display: Progress,
    connected: bool,
    started: Time,
    cycles: u64,
    next_tick: Time,
}

impl World {
    pub fn new(build: &Path) -> Result<Self> {
        Ok(Self {
            boards: [Board::new(build)?, Board::new(build)?],
            flows: Default::default(),
            tally: Tally::default(),
            line_recording: None,
            out_recording: None,
            peak_levels: Default::default(),
            failure: None,
            progress: 0.0,
            display: Progress::new(),
            connected: false,
            started: 0,
            cycles: 0,
            next_tick: MILLISECOND,
        })
    }

    fn now(&self) -> Time {
        self.boards[A].now()
    }

    /// Joins the boards, and starts simulated time from zero. Until then each runs only while its
    /// registers are used, which halves the time that loading modules takes.
    pub fn connect(&mut self) {
        self.settle();
        self.boards.iter_mut().for_each(Board::restart_clock);
        self.connected = true;
    }

    pub fn start(&mut self, flows: [Vec<Flow>; 2]) {
        self.settle();
        self.flows = flows;
        self.started = self.now();
        self.flows
            .iter_mut()
            .flatten()
            .for_each(|flow| flow.start_at(self.started));
    }

    /// The time since the traffic started.
    pub fn elapsed(&self) -> Time {
        self.now() - self.started
    }

    /// Runs until `stop` says so, and returns true; or until all frames are in, and returns false.
    pub fn run_until(&mut self, stop: impl Fn(&Self) -> bool) -> bool {
        while self.failure.is_none() && !self.flows.iter().flatten().all(Flow::has_ended) {
            if stop(self) {
                return true;
            }
            self.cycle();
        }
        false
    }

    /// Runs until nothing moves.
    pub fn settle(&mut self) {
        while !self.boards.iter().all(Board::is_idle) {
            self.cycle();
        }
        self.display.clear();
    }

    fn cycle(&mut self) {
        if let Err(error) = self.try_cycle() {
            self.failure.get_or_insert(error);
        }
    }

    fn try_cycle(&mut self) -> Result<()> {
        let now = self.now();
        let ticks = u64::from(now >= self.next_tick && self.connected);
        self.next_tick += ticks * MILLISECOND;
        for board in &mut self.boards {
            board.ticks_due += ticks;
            board.cycle();
        }
        let [a, b] = &mut self.boards;
        a.output
            .line_beats
            .drain(..)
            .for_each(|(due, beat)| b.line_in.push_beat(due, beat));
        b.output
            .line_beats
            .drain(..)
            .for_each(|(due, beat)| a.line_in.push_beat(due, beat));
        b.output.cells.clear();
        for cell in a.output.cells.drain(..) {
            if let Some(recording) = &mut self.line_recording {
                recording.write(&cell)?;
            }
        }

        for (from, to) in [(A, B), (B, A)] {
            for (port, frame) in self.boards[to].output.frames.drain(..) {
                match self.flows[from].get_mut(port) {
                    Some(flow) => flow.deliver(&frame, &mut self.tally),
                    None => self.tally.corrupt += 1,
                }
                if let Some(recording) = self.out_recording.as_mut().filter(|_| to == B) {
                    recording.write(&frame)?;
                }
            }
            let macs = &mut self.boards[from].client_in;
            for (flow, mac) in self.flows[from].iter_mut().zip(macs) {
                flow.offer(now, mac, &mut self.tally)?;
            }
        }
        self.survey();
        Ok(())
    }

    fn survey(&mut self) {
        self.cycles += 1;
        if self.cycles.is_multiple_of(CYCLES_PER_SURVEY) {
            self.progress = self
                .flows
                .iter()
                .flatten()
                .map(Flow::progress)
                .fold(0.0, f64::max);
            self.display.show(self.progress, self.tally.delivered);
        }
        let phase = (self.progress * 4.0) as usize;
        for board in &self.boards {
            for (peak, level) in self.peak_levels[phase].iter_mut().zip(board.levels()) {
                *peak = level.max(*peak);
            }
        }
    }
}

#[derive(Clone)]
pub struct SharedWorld(Arc<Mutex<World>>);

impl SharedWorld {
    pub fn new(world: World) -> Self {
        Self(Arc::new(Mutex::new(world)))
    }

    pub fn get(&self) -> MutexGuard<'_, World> {
        self.0.lock().expect("one thread runs the world")
    }
}

/// One board's registers. The whole world moves on during an access, so a run is repeatable.
pub struct Registers {
    pub world: SharedWorld,
    pub side: usize,
}

struct View<'a>(&'a mut World, usize);

impl Surroundings for View<'_> {
    fn board(&mut self) -> &mut Board {
        &mut self.0.boards[self.1]
    }

    fn cycle(&mut self) {
        match self.0.connected {
            true => self.0.cycle(),
            false => self.board().cycle(),
        }
    }
}

impl Window for Registers {
    fn read(&mut self, address: u32) -> io::Result<u32> {
        View(&mut self.world.get(), self.side).access(address, None)
    }

    fn write(&mut self, address: u32, value: u32) -> io::Result<()> {
        View(&mut self.world.get(), self.side)
            .access(address, Some(value))
            .map(drop)
    }
}
