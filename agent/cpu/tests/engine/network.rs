//! Network namespaces for a test, and engines in them.

use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::process::{self, Command};
use std::time::{Duration, Instant};
use std::{env, thread};

use qtrunk_cpu::{ClientConfig, CpuEngine, Device};
use qtrunk_engine::{Direction, Engine, Number};
use qtrunk_ports::{Client, wait};

use crate::support::*;

/// Whether a user other than root may make a network namespace, and TAP devices in it.
fn users_may_isolate() -> bool {
    let probe = ["--map-root-user", "--net", "sh", "-c", ": <> /dev/net/tun"];
    let output = Command::new("unshare").args(probe).output();
    output.is_ok_and(|output| output.status.success())
}

/// Runs a test again in a process with a network of its own, which on most systems needs no root.
pub fn isolated(test: impl FnOnce()) {
    const INSIDE: &str = "QTRUNK_TEST_ISOLATED";
    if env::var_os(INSIDE).is_some() {
        return test();
    }
    // SAFETY: geteuid takes nothing and cannot fail.
    let root = unsafe { libc::geteuid() } == 0;
    if !root && env::var_os("CI").is_none() && !users_may_isolate() {
        // Not `eprintln!`, which the test runner would hide.
        let name = thread::current().name().unwrap().to_owned();
        let note = format!("SKIPPED {name}: namespaces and TAP devices need root on this system\n");
        return std::io::Write::write_all(&mut std::io::stderr(), note.as_bytes()).unwrap();
    }
    let output = Command::new("unshare")
        .args((!root).then_some("--map-root-user"))
        .arg("--net")
        .arg(env::current_exe().unwrap())
        .args(["--exact", thread::current().name().unwrap()])
        .env(INSIDE, "1")
        .env("PATH", env::var("PATH").unwrap() + ":/usr/sbin:/sbin")
        .output()
        .expect("these tests need unshare, from util-linux");
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(text.contains("test result: ok. 1 passed"), "{text}");
}

/// A namespace whose hosts send nothing of their own accord.
pub struct Site(File);

impl Site {
    pub fn new() -> Self {
        let make = || {
            // SAFETY: unshare takes no pointer, and moves only this short-lived thread.
            assert_eq!(unsafe { libc::unshare(libc::CLONE_NEWNET) }, 0);
            Self(File::open("/proc/thread-self/ns/net").unwrap())
        };
        let site = thread::spawn(make).join().unwrap();
        site.set_ipv6("default", false);
        site.run("ip link set lo up");
        site
    }

    /// Two sites whose interfaces `line` are joined, as 10.0.0.1 and .2, and fd00::1 and ::2.
    pub fn pair(mtu: usize) -> [Self; 2] {
        let sites = [Self::new(), Self::new()];
        sites[0].join(&sites[1], mtu);
        sites
    }

    pub fn join(&self, far: &Self, mtu: usize) {
        let path = format!("/proc/{}/fd/{}", process::id(), far.0.as_raw_fd());
        self.run(&format!(
            "ip link add line type veth peer line netns {path}"
        ));
        self.address("line", 0, 1, mtu);
        far.address("line", 0, 2, mtu);
    }

    pub fn address(&self, device: &str, network: u8, host: u8, mtu: usize) {
        self.set_ipv6(device, true);
        self.run(&format!(
            "ip link set {device} mtu {mtu} up; \
             ip address add 10.0.{network}.{host}/24 dev {device}; \
             ip address add fd0{network}::{host}/64 dev {device} nodad"
        ));
    }

    pub fn within<T: Send>(&self, action: impl FnOnce() -> T + Send) -> T {
        let enter = || {
            // SAFETY: setns takes no pointer, and moves only this short-lived thread.
            assert_eq!(unsafe { libc::setns(self.0.as_raw_fd(), 0) }, 0);
            action()
        };
        thread::scope(|scope| scope.spawn(enter).join().unwrap())
    }

    pub fn run(&self, script: &str) {
        let status = self.within(|| Command::new("sh").args(["-ec", script]).status());
        assert!(status.unwrap().success(), "needs iproute2: {script}");
    }

    pub fn try_engine(&self, config: &str) -> Result<CpuEngine, String> {
        let config = toml::from_str(config).map_err(|error| error.message().to_owned())?;
        let started = self.within(|| CpuEngine::start(&config, settings(9216)));
        started.map_err(|error| error.to_string())
    }

    /// Starts an engine whose port 3 leads to a host on the device `host`, of the largest MTU.
    pub fn engine(&self, line: &str, client: Attachment) -> CpuEngine {
        let client = match client {
            Attachment::Tap => "tap = 'host'",
            Attachment::TapWithoutOffloads => "tap = 'host', offloads = false",
            Attachment::Interface => {
                self.add_cable();
                "interface = 'cable'"
            }
        };
        let config = format!("line = {{ {line} }}\nclients = [{{ port = 3, {client} }}]");
        let engine = self.try_engine(&config).unwrap();
        self.run("ip link set host mtu 9600");
        engine
    }

    /// The kernel cuts merged frames itself on the way to the host, as for a simple card.
    pub fn add_cable(&self) {
        self.run(
            "ip link add cable mtu 9600 gso_max_segs 1 type veth peer host mtu 9600; \
             ip link set cable up; ip link set host up",
        );
    }

    pub fn host(&self) -> Host {
        let config = ClientConfig {
            port: 0,
            device: Device::Interface("host".into()),
            offloads: false,
        };
        Host(self.within(|| Client::open(&config)).unwrap())
    }

    fn set_ipv6(&self, device: &str, on: bool) {
        let path = format!("/proc/sys/net/ipv6/conf/{device}/disable_ipv6");
        let value = if on { "0" } else { "1" };
        self.within(|| fs::write(path, value)).unwrap();
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Attachment {
    Tap,
    TapWithoutOffloads,
    Interface,
}

/// Sends and captures frames on a site's device `host`.
pub struct Host(Client);

impl Host {
    pub fn send(&mut self, frames: &[Bytes]) {
        frames.iter().for_each(|frame| self.0.send(frame));
        self.0.flush();
    }

    pub fn receive(&mut self, count: usize) -> Vec<Bytes> {
        let (mut frames, start) = (Vec::new(), Instant::now());
        while frames.len() < count {
            assert!(start.elapsed() < PATIENCE, "{} of {count}", frames.len());
            let readable = libc::pollfd {
                fd: std::os::fd::AsFd::as_fd(&self.0).as_raw_fd(),
                events: libc::POLLIN,
                revents: 0,
            };
            wait(&mut [readable], Duration::from_secs(1)).unwrap();
            self.0.receive(|frame| frames.push(frame.to_vec())).unwrap();
        }
        frames
    }
}

pub const RAW: [&str; 2] = ["interface = 'line'"; 2];
pub const UDP4: [&str; 2] = [
    "bind = '10.0.0.1:7000', peer = '10.0.0.2:7000'",
    "bind = '0.0.0.0:7000', peer = '10.0.0.1:7000'",
];
pub const UDP6: [&str; 2] = [
    "bind = '[fd00::1]:7000', peer = '[fd00::2]:7000'",
    "bind = '[::]:7000', peer = '[fd00::1]:7000'",
];

/// Two sites with a keyed engine each.
pub struct Link {
    pub sites: [Site; 2],
    pub engines: [CpuEngine; 2],
}

impl Link {
    pub fn new(line: [&str; 2], mtu: usize, clients: [Attachment; 2]) -> Self {
        let sites = Site::pair(mtu);
        let engines = [0, 1].map(|end| sites[end].engine(line[end], clients[end]));
        rotate(&engines, AES, 0);
        Self { sites, engines }
    }
}

/// Moves both directions to the next key, as the agents do, and waits until each has carried a cell.
pub fn rotate(engines: &[CpuEngine; 2], cipher: &str, count: usize) {
    let number = Number::ALL[count % 4];
    for from in 0..2 {
        let key = key_bytes(cipher, 2 * count + from);
        for (end, direction) in [(1 - from, Direction::Receive), (from, Direction::Transmit)] {
            let engine = &engines[end];
            engine.install(direction, number, cipher, &key).unwrap();
        }
        engines[from].send_with(number, 10 * PATIENCE).unwrap();
    }
    for engine in engines {
        eventually(|| engine.keys().unwrap().receiving == Some(number));
    }
}
