//! One engine, with the test at the far end of its line.

use std::net::UdpSocket;
use std::time::Duration;

use qtrunk_cpu::CpuEngine;
use qtrunk_cpu::codec::{Receiver, Sender};
use qtrunk_engine::{Direction, Engine, KeyStatus, Number};

use crate::network::*;
use crate::support::*;

const NUMBER: Number = Number::ALL[0];

struct Bench {
    site: Site,
    engine: CpuEngine,
    line: UdpSocket,
}

impl Bench {
    fn new(direction: Direction) -> Self {
        let site = Site::new();
        let line = site.within(|| UdpSocket::bind("127.0.0.1:7002")).unwrap();
        line.connect("127.0.0.1:7001").unwrap();
        line.set_read_timeout(Some(PATIENCE)).unwrap();
        let config = "bind = '127.0.0.1:7001', peer = 'localhost:7002'";
        let engine = site.engine(config, Attachment::Tap);
        let key = key_bytes(AES, NUMBER.index());
        engine.install(direction, NUMBER, AES, &key).unwrap();
        Self { site, engine, line }
    }

    fn next_cell(&self) -> std::io::Result<Bytes> {
        let mut cell = vec![0; 10_000];
        self.line.recv(&mut cell).map(|n| cell[..n].to_vec())
    }
}

/// Frames that each span two cells or so, and those cells.
fn traffic() -> (Vec<Bytes>, Vec<Bytes>) {
    let frames = Vec::from_iter((0..20).map(|n| vec![n; 1514]));
    let mut sender = Sender::new(settings(1200));
    send_with(&mut sender, AES, NUMBER);
    frames.iter().for_each(|f| sender.push(3, f).unwrap());
    (frames, take_cells(&mut sender))
}

#[test]
fn swapped_cells_are_put_back_and_junk_is_counted() {
    isolated(|| {
        let bench = Bench::new(Direction::Receive);
        let mut host = bench.site.host();
        let (frames, mut cells) = traffic();
        let mut forged = cells[5].clone();
        forged[40] ^= 1;
        for junk in [&[][..], &frames[0], &[0; 20_000], &forged] {
            bench.line.send(junk).unwrap();
        }
        // The kernel delivers these in one go, so no pause of this thread can make one late.
        let segment = cells[1].len() as libc::c_int;
        cells[1..9].reverse();
        cells.swap(12, 20);
        bench.line.send(&cells[0]).unwrap();
        let (socket, size) = (std::os::fd::AsRawFd::as_raw_fd(&bench.line), 4);
        let value = (&raw const segment).cast();
        // SAFETY: the kernel reads the four bytes of `segment`.
        let set =
            unsafe { libc::setsockopt(socket, libc::SOL_UDP, libc::UDP_SEGMENT, value, size) };
        assert_eq!(set, 0);
        bench.line.send(&cells[1..].concat()).unwrap();
        assert!(host.receive(frames.len()) == frames);

        bench.line.send(&cells[3]).unwrap();
        let line = || bench.engine.counters().unwrap().line;
        eventually(|| line().cells_dropped_replay == 1);
        assert_eq!(line().cells_dropped_malformed, 3);
        assert_eq!(line().cells_dropped_bad_tag, 1);
    });
}

#[test]
fn a_lost_cell_costs_only_its_own_frames() {
    isolated(|| {
        let bench = Bench::new(Direction::Receive);
        let mut host = bench.site.host();
        let (frames, mut cells) = traffic();
        cells.remove(2);
        for cell in &cells {
            bench.line.send(cell).unwrap();
        }
        assert!(host.receive(frames.len() - 2) == frames[2..]);
    });
}

#[test]
fn cells_that_came_before_an_erase_are_delivered() {
    isolated(|| {
        let bench = Bench::new(Direction::Receive);
        let mut host = bench.site.host();
        let (frames, cells) = traffic();
        // Without the empty first cell, the others are held back until the erase.
        for cell in &cells[1..] {
            bench.line.send(cell).unwrap();
        }
        bench.engine.erase(Direction::Receive, NUMBER).unwrap();
        assert_eq!(bench.engine.keys().unwrap(), KeyStatus::default());
        assert!(host.receive(frames.len()) == frames);
    });
}

#[test]
fn the_line_is_silent_without_a_key_and_never_with_one() {
    let stops: [fn(&CpuEngine); 3] = [
        |engine| engine.zeroize().unwrap(),
        |engine| engine.erase(Direction::Transmit, NUMBER).unwrap(),
        |engine| {
            let (next, lifetime) = (Number::ALL[1], Duration::from_millis(20));
            (engine.install(Direction::Transmit, next, AES, &[1; 32])).unwrap();
            engine.send_with(next, lifetime).unwrap();
            std::thread::sleep(lifetime);
        },
    ];
    isolated(|| {
        for stop in stops {
            let bench = Bench::new(Direction::Transmit);
            let mut host = bench.site.host();
            let mut is_refused = |count| {
                host.send(&[vec![1; 60]]);
                eventually(|| bench.engine.counters().unwrap().ports[3].in_dropped_no_key == count);
            };
            is_refused(1);
            assert_eq!(bench.engine.counters().unwrap().line.sent_cells, 0);

            bench.engine.send_with(NUMBER, PATIENCE).unwrap();
            let mut receiver = Receiver::default();
            receiver.keys.install(NUMBER, key(AES, NUMBER)).unwrap();
            let idle = [(); 3].map(|()| bench.next_cell().unwrap());
            assert_eq!(receive(&mut receiver, &idle), []);
            assert_eq!(receiver.counters.accepted_cells, 3);

            stop(&bench.engine);
            is_refused(2);
            assert_eq!(bench.engine.keys().unwrap(), KeyStatus::default());
        }
    });
}

#[test]
fn a_bad_configuration_gets_one_line_that_names_the_cause() {
    isolated(|| {
        let [site, _far] = Site::pair(1500);
        site.run("ip link add small mtu 1000 type veth peer other");
        let refused = |line: &str, clients: &str, cause: &str| {
            let config = format!("line = {{ {line} }}\nclients = [{clients}]");
            let message = site.try_engine(&config).err().expect(cause);
            assert!(
                message.contains(cause) && !message.contains('\n'),
                "{message}"
            );
        };
        for (line, cause) in [
            ("bind = '10.0.0.1:1'", "`bind` and `peer`"),
            (
                "interface = 'eth9'",
                "line: interface \"eth9\": No such device",
            ),
            ("interface = 'lo'", "not an Ethernet interface"),
            ("interface = 'small'", "its MTU is 1000"),
            (
                "bind = '10.0.0.9:1', peer = '10.0.0.2:1'",
                "bind 10.0.0.9:1",
            ),
            (
                "bind = '10.0.0.1:1', peer = '10.0.0.2'",
                "peer \"10.0.0.2\"",
            ),
            (
                "bind = '10.0.0.1:1', peer = '[fd00::2]:1'",
                "same IP version",
            ),
        ] {
            refused(line, "", cause);
        }
        for (clients, cause) in [
            ("{ port = 10, tap = 'a' }", "port is 10"),
            ("{ port = 0 }", "either `tap` or `interface`"),
            ("{ port = 0, tap = 'a', mtu = 1 }", "unknown field `mtu`"),
            ("{ port = 0, tap = 'a' }, { port = 0, tap = 'b' }", "twice"),
            (
                "{ port = 0, tap = 'a' }, { port = 1, tap = 'a' }",
                "two ports",
            ),
            ("{ port = 0, interface = 'line' }", "also the line"),
            ("{ port = 0, tap = 'other' }", "no single-queue TAP"),
            ("{ port = 0, tap = 'sixteen-letters!' }", "1 to 15"),
            ("{ port = 0, tap = \"a\\nb\" }", "1 to 15"),
        ] {
            refused(RAW[0], clients, cause);
        }
    });
}
