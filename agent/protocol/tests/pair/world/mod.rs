//! Two ends, what lies between them, and a clock that jumps from event to event.

mod effects;
mod safety;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use qtrunk_protocol::derive::Exporter;
use qtrunk_protocol::{
    Command, Endpoint, Failure, Link, Message, Options, Policy, QkdKey, Settings, Status, Stored,
};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use crate::board::{Cell, ModelEngine};
use crate::host::ModelHost;
use safety::Observer;

pub const LEADER: usize = 0;
pub const FOLLOWER: usize = 1;
pub const BOTH: [usize; 2] = [LEADER, FOLLOWER];
pub const ID: &str = "alice-bob";
const NAMES: [&str; 2] = ["alice", "bob"];
/// Each board sends a cell this often, and a leader without a channel dials.
pub const TICK: Duration = Duration::from_millis(100);

pub fn seconds(seconds: f64) -> Duration {
    Duration::from_secs_f64(seconds)
}

pub fn link(edit: impl FnOnce(&mut Settings)) -> Link {
    let mut settings = Settings::default();
    edit(&mut settings);
    let id = ID.into();
    Link { id, settings }
}

/// What the surroundings are like. Delays are drawn from zero to these seconds.
#[derive(Clone, Default)]
pub struct Weather {
    pub channel_delay: f64,
    pub line_delay: f64,
    pub kme_delay: f64,
    pub load_time: f64,
    pub partitioned: bool,
    pub line_cut: bool,
    pub kme_down: [bool; 2],
    pub kmes_disagree: bool,
    pub disk_full: [bool; 2],
}

#[derive(Default)]
pub struct Site {
    pub agent: Option<Endpoint<ModelHost>>,
    pub engine: Arc<ModelEngine>,
    pub disk: Stored,
    pub policy: Policy,
    /// Counts starts, so that a process gets no answer that was meant for an earlier one.
    life: u32,
    channel: Option<u32>,
    wake: Option<Duration>,
    /// When the latest message and cell to this site arrive. Neither overtakes another.
    arrivals: [Duration; 2],
}

enum Input {
    Connected(u32, Exporter),
    Message(u32, Vec<u8>),
    Lost(u32),
    Fetched(u32, Result<Vec<QkdKey>, String>),
    LoadEnds(u32, String),
    Cell(Cell),
}

pub struct Call {
    pub site: usize,
    pub command: Command,
    /// With the status at that moment.
    pub answer: Option<(Result<(), Failure>, Status)>,
    /// The process died with it.
    pub orphaned: bool,
}

pub struct World {
    pub now: Duration,
    pub random: SmallRng,
    pub weather: Weather,
    pub sites: [Site; 2],
    pub calls: Vec<Call>,
    pub observer: Observer,
    /// The leader replaces its channel as soon as it may.
    pub renewing: bool,
    pub keys_drawn: u64,
    epoch: Instant,
    queue: BTreeMap<(Duration, u64), (usize, Input)>,
    queued: u64,
    tick_at: Duration,
    channels: u32,
    uncollected: HashMap<String, [u8; 32]>,
}

impl World {
    pub fn new(seed: u64) -> Self {
        let mut world = Self {
            now: Duration::ZERO,
            random: SmallRng::seed_from_u64(seed),
            weather: Weather {
                channel_delay: 0.0002,
                line_delay: 0.0001,
                kme_delay: 0.004,
                load_time: 0.5,
                ..Weather::default()
            },
            sites: Default::default(),
            calls: Vec::new(),
            observer: Observer::default(),
            renewing: false,
            keys_drawn: 0,
            epoch: Instant::now(),
            queue: BTreeMap::new(),
            queued: 0,
            tick_at: Duration::ZERO,
            channels: 0,
            uncollected: HashMap::new(),
        };
        for site in BOTH {
            world.sites[site].policy.continue_without_qkd = true;
            world.start(site);
        }
        world
    }

    pub fn start(&mut self, index: usize) {
        self.kill(index);
        let site = &mut self.sites[index];
        site.life += 1;
        site.engine.board().calls_left = None;
        let host = ModelHost {
            epoch: self.epoch,
            engine: site.engine.clone(),
            effects: Vec::new(),
            disk_full: false,
            doomed: false,
        };
        let options = Options {
            name: NAMES[index].into(),
            peer: NAMES[1 - index].into(),
            leads: index == LEADER,
            policy: site.policy.clone(),
        };
        site.agent = Some(Endpoint::new(host, options, site.disk.clone()));
        self.act(index, |_| {});
    }

    pub fn kill(&mut self, site: usize) {
        self.sites[site].agent = None;
        self.sites[site].wake = None;
        self.hang_up(site);
        for call in self.calls.iter_mut().filter(|call| call.site == site) {
            call.orphaned |= call.answer.is_none();
        }
    }

    /// Kills a process in the middle of whatever it does after this many register calls.
    pub fn doom(&mut self, site: usize, calls: u32) {
        let Site { agent, engine, .. } = &mut self.sites[site];
        if let Some(agent) = agent {
            agent.host_mut().doomed = true;
            engine.board().calls_left = Some(calls);
        }
    }

    /// Loses the messages in flight. Each end learns of it in its own time.
    pub fn cut_channel(&mut self) {
        let is_message = |input: &Input| matches!(input, Input::Message(..));
        self.queue.retain(|_, (_, input)| !is_message(input));
        for site in BOTH {
            if let Some(channel) = self.sites[site].channel.take() {
                let at = self.after(1.0);
                self.schedule(at, site, Input::Lost(channel));
            }
        }
    }

    pub fn ask(&mut self, site: usize, command: Command) -> usize {
        let ticket = self.calls.len();
        self.observer.asked(site, &command);
        self.calls.push(Call {
            site,
            command: command.clone(),
            answer: None,
            orphaned: self.sites[site].agent.is_none(),
        });
        self.act(site, |agent| agent.command(command, ticket));
        ticket
    }

    pub fn answer_to(&mut self, ticket: usize) -> Result<Status, Failure> {
        let answered = self.run_until(60.0, |world| world.calls[ticket].answer.is_some());
        assert!(answered, "no answer to {:?}", self.calls[ticket].command);
        let (result, status) = self.calls[ticket].answer.clone().unwrap();
        result.map(|()| status)
    }

    pub fn call(&mut self, site: usize, command: Command) -> Result<Status, Failure> {
        let ticket = self.ask(site, command);
        self.answer_to(ticket)
    }

    pub fn status(&self, site: usize) -> Status {
        self.sites[site].agent.as_ref().unwrap().status()
    }

    /// What each board sends with.
    pub fn ciphers(&self) -> [Option<String>; 2] {
        let cipher = |site: &Site| Some(site.engine.board().sending_key()?.cipher.clone());
        self.sites.each_ref().map(cipher)
    }

    /// Until all that is under way now has arrived.
    pub fn run_out(&mut self) {
        let last = self.queue.keys().next_back().map(|&(at, _)| at);
        self.run(last.map_or(0.0, |at| (at - self.now).as_secs_f64()));
    }

    pub fn run(&mut self, time: f64) {
        self.run_until(time, |_| false);
    }

    pub fn run_until(&mut self, limit: f64, done: impl Fn(&Self) -> bool) -> bool {
        let end = self.now + seconds(limit);
        let mut steps_without_time = 0;
        while !done(self) {
            let wakes = self.sites.iter().filter_map(|site| site.wake);
            let input = self.queue.keys().next().map(|&(at, _)| at);
            let next = wakes.chain(input).fold(self.tick_at, Duration::min);
            steps_without_time = if next > self.now {
                0
            } else {
                steps_without_time + 1
            };
            assert!(steps_without_time < 10_000, "an end spins");
            self.now = next.min(end).max(self.now);
            for site in &self.sites {
                site.engine.board().now = self.now;
            }
            if next > end {
                return false;
            } else if input == Some(next) {
                let (_, (site, input)) = self.queue.pop_first().unwrap();
                self.deliver(site, input);
            } else if let Some(site) = self.sites.iter().position(|s| s.wake == Some(next)) {
                self.act(site, |_| {});
            } else {
                self.tick();
            }
        }
        true
    }

    fn tick(&mut self) {
        self.tick_at += TICK;
        for site in BOTH {
            self.sites[site].engine.board().send_cell();
            self.watch_board(site);
        }
        if self.sites[LEADER].channel.is_none() {
            self.dial();
        } else if self.renewing {
            self.act(LEADER, |_| {});
        }
    }

    fn dial(&mut self) {
        if self.weather.partitioned || self.sites.iter().any(|site| site.agent.is_none()) {
            return;
        }
        self.channels += 1;
        let channel = self.channels;
        let mut exporter = Exporter::new([0; 48]);
        self.random.fill(exporter.as_mut_slice());
        self.transmit(FOLLOWER, Input::Connected(channel, exporter.clone()));
        self.deliver(LEADER, Input::Connected(channel, exporter));
    }

    fn deliver(&mut self, index: usize, input: Input) {
        let site = &mut self.sites[index];
        match input {
            Input::Cell(cell) => {
                let verified = site.engine.board().receive_cell(&cell);
                self.observer.cell_arrived(index, verified);
            }
            Input::Connected(channel, exporter) => {
                site.channel = Some(channel);
                if site.agent.is_none() {
                    self.hang_up(index);
                }
                self.act(index, |agent| agent.connected(exporter));
                if index == FOLLOWER && self.sites[LEADER].channel != Some(channel) {
                    self.transmit(index, Input::Lost(channel));
                }
            }
            Input::Message(channel, bytes) if site.channel == Some(channel) => {
                let message = Message::decode(&bytes).unwrap();
                self.observer.message_arrived(&message);
                self.act(index, |agent| agent.receive(message));
            }
            Input::Lost(channel) if site.channel.is_none_or(|now| now == channel) => {
                site.channel = None;
                self.act(index, |agent| agent.disconnected("the channel was lost"));
            }
            Input::Fetched(life, keys) if life == site.life => {
                self.act(index, |agent| agent.fetched(keys));
            }
            Input::LoadEnds(life, cipher) if life == site.life => self.end_load(index, &cipher),
            _ => {}
        }
    }

    /// Gives an end an input, and carries out all that follows.
    pub fn act(&mut self, index: usize, input: impl FnOnce(&mut Endpoint<ModelHost>)) {
        let site = &mut self.sites[index];
        let Some(agent) = &mut site.agent else {
            return;
        };
        agent.host_mut().disk_full = self.weather.disk_full[index];
        input(agent);
        site.wake = agent.advance().map(|at| at - self.epoch);
        let dead = agent.host().is_dead();
        let renew = index == LEADER && self.renewing && site.channel.is_some();
        for effect in std::mem::take(&mut agent.host_mut().effects) {
            self.carry_out(index, effect);
        }
        self.watch_board(index);
        if dead {
            return self.kill(index);
        }
        let reachable = !self.weather.partitioned && self.sites[FOLLOWER].agent.is_some();
        if renew && reachable && self.sites[index].agent.as_mut().unwrap().ready_to_renew() {
            self.renewing = false;
            self.dial();
        }
    }

    fn after(&mut self, longest: f64) -> Duration {
        self.now + seconds(longest * self.random.random::<f64>())
    }

    fn schedule(&mut self, at: Duration, site: usize, input: Input) {
        self.queued += 1;
        self.queue.insert((at, self.queued), (site, input));
    }

    /// Over the line for a cell, and else over the channel.
    fn transmit(&mut self, to: usize, input: Input) {
        let is_cell = matches!(input, Input::Cell(_));
        let delays = [self.weather.channel_delay, self.weather.line_delay];
        let at = self.after(delays[usize::from(is_cell)]);
        let arrival = &mut self.sites[to].arrivals[usize::from(is_cell)];
        *arrival = at.max(*arrival);
        let at = *arrival;
        self.schedule(at, to, input);
    }

    fn hang_up(&mut self, site: usize) {
        if let Some(channel) = self.sites[site].channel.take() {
            self.transmit(1 - site, Input::Lost(channel));
        }
    }
}
