//! What hosts see of a link between two engines.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream, UdpSocket};
use std::thread;

use qtrunk_cpu::CpuEngine;
use qtrunk_cpu::codec::ciphers;
use qtrunk_engine::{Engine, LineCounters};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use serde_json::json;

use crate::network::Attachment::*;
use crate::network::*;
use crate::support::*;

#[track_caller]
fn assert_no_line_fault(engine: &CpuEngine) {
    let line = engine.counters().unwrap().line;
    let clean = LineCounters {
        sent_cells: line.sent_cells,
        sent_bytes: line.sent_bytes,
        accepted_cells: line.accepted_cells,
        ..LineCounters::default()
    };
    assert_eq!(line, clean);
}

fn numbered(number: usize, length: usize) -> Bytes {
    let mut frame = [&[2; 12][..], &[0x88, 0xB6], &number.to_be_bytes()].concat();
    frame.resize(length, number as u8);
    frame
}

#[test]
fn every_kind_of_frame_crosses_unchanged() {
    isolated(|| {
        let frames = ask_oracle(json!(["frames"])).remove(0);
        for (line, mtu, clients) in [
            (RAW, 9202, [Interface, Interface]),
            (UDP4, 1500, [Tap, Interface]),
            (UDP6, 1280, [Tap, TapWithoutOffloads]),
        ] {
            let link = Link::new(line, mtu, clients);
            let mut hosts = link.sites.each_ref().map(Site::host);
            for from in 0..2 {
                for burst in frames.chunks(10) {
                    hosts[from].send(burst);
                    assert_eq!(hosts[1 - from].receive(burst.len()), burst, "{clients:?}");
                }
            }
            let bytes = frames.iter().map(Vec::len).sum::<usize>() as u64;
            for engine in &link.engines {
                eventually(|| {
                    let port = engine.counters().unwrap().ports[3];
                    [port.in_frames, port.out_frames] == [frames.len() as u64; 2]
                        && [port.in_bytes, port.out_bytes] == [bytes; 2]
                });
                assert_no_line_fault(engine);
            }
            hosts[0].send(&[numbered(0, 9597)]);
            eventually(|| link.engines[0].counters().unwrap().ports[3].in_dropped_size == 1);
        }
    });
}

#[test]
fn tcp_arrives_intact_in_wire_sized_frames() {
    isolated(|| {
        let mut data = vec![0; 8 << 20];
        StdRng::seed_from_u64(1).fill(&mut data[..]);
        // Without offloads, the receiving host's kernel checks every checksum.
        for (line, mtu, clients, server) in [
            (UDP4, 9202, [Tap, Tap], "10.0.1.2:80"),
            (UDP6, 1500, [Tap, Interface], "[fd01::2]:80"),
            (RAW, 1500, [Interface, TapWithoutOffloads], "10.0.1.2:80"),
            (RAW, 9202, [Tap, TapWithoutOffloads], "[fd01::2]:80"),
        ] {
            let link = Link::new(line, mtu, clients);
            link.sites[0].address("host", 1, 1, 1500);
            link.sites[1].address("host", 1, 2, 1500);
            let listener = link.sites[1].within(|| TcpListener::bind(server)).unwrap();
            let mut stream = link.sites[0].within(|| TcpStream::connect(server)).unwrap();
            let mut received = Vec::new();
            thread::scope(|scope| {
                let data = &data;
                scope.spawn(move || stream.write_all(data).unwrap());
                let (mut stream, _) = listener.accept().unwrap();
                stream.set_read_timeout(Some(PATIENCE)).unwrap();
                stream.read_to_end(&mut received).unwrap();
            });
            assert!(received == data, "{clients:?}");
            let port = link.engines[0].counters().unwrap().ports[3];
            assert!(port.in_bytes <= 1514 * port.in_frames && port.in_dropped_damaged == 0);
        }
    });
}

#[test]
fn a_udp_receiver_gets_each_datagram_of_a_merged_run() {
    isolated(|| {
        let link = Link::new(UDP4, 9202, [Tap, Tap]);
        link.sites[0].address("host", 1, 1, 1500);
        link.sites[1].address("host", 1, 2, 1500);
        let [near, far] = (link.sites.each_ref())
            .map(|site| site.within(|| UdpSocket::bind("0.0.0.0:80")).unwrap());
        near.connect("10.0.1.2:80").unwrap();
        far.set_read_timeout(Some(PATIENCE)).unwrap();
        for burst in 0..50 {
            let datagrams = Vec::from_iter((0..40).map(|n| numbered(40 * burst + n, 100)));
            for datagram in &datagrams {
                near.send(datagram).unwrap();
            }
            for datagram in &datagrams {
                let mut buffer = [0; 200];
                let length = far.recv(&mut buffer).unwrap();
                assert_eq!(buffer[..length], *datagram);
            }
        }
    });
}

#[test]
fn changes_of_key_and_cipher_under_traffic_lose_nothing() {
    isolated(|| {
        for line in [RAW, UDP4] {
            let link = Link::new(line, 1500, [Tap, Interface]);
            let mut hosts = link.sites.each_ref().map(Site::host);
            thread::scope(|scope| {
                let changes = scope.spawn(|| {
                    let pairs =
                        (ciphers().iter()).flat_map(|a| ciphers().iter().map(move |b| [a, b]));
                    for (count, cipher) in (1..).zip(pairs.flatten()) {
                        rotate(&link.engines, &cipher.name, count);
                    }
                });
                let mut rng = StdRng::seed_from_u64(2);
                for burst in (0usize..).take_while(|&burst| burst < 100 || !changes.is_finished()) {
                    let frame = |n: usize| numbered(10 * burst + n, rng.random_range(22..4000));
                    let frames = Vec::from_iter((0..10).map(frame));
                    hosts.iter_mut().for_each(|host| host.send(&frames));
                    assert!(hosts.iter_mut().all(|host| host.receive(10) == frames));
                }
            });
            link.engines.iter().for_each(assert_no_line_fault);
        }
    });
}

#[test]
fn a_slow_line_drops_whole_frames_at_their_port_and_counts_them() {
    isolated(|| {
        let link = Link::new(UDP4, 9202, [Tap, Tap]);
        let shape = |rate| format!("tc qdisc replace dev line root tbf {rate} limit 8m");
        link.sites[0].run(&shape("rate 100kbit burst 70k"));
        let mut host = link.sites[0].host();
        let counters = |end: usize| link.engines[end].counters().unwrap().ports[3];
        let mut offered = 0;
        eventually(|| {
            host.send(&vec![numbered(0, 1514); 100]);
            offered += 100;
            counters(0).in_dropped_overflow > 0
        });
        link.sites[0].run(&shape("rate 50mbit burst 70k"));
        eventually(|| {
            let near = counters(0);
            near.in_frames + near.in_dropped_overflow == offered
                && near.in_frames == counters(1).out_frames
        });
        assert_no_line_fault(&link.engines[1]);
    });
}

#[test]
fn interfaces_may_be_replaced_under_a_running_engine() {
    isolated(|| {
        let link = Link::new(RAW, 9202, [Interface, Tap]);
        let [near, far] = &link.sites;
        near.run("ip link delete cable; ip link delete line");
        near.add_cable();
        near.join(far, 1400);
        let (mut sender, mut receiver) = (near.host(), far.host());
        let frame = numbered(1, 5000);
        eventually(|| {
            sender.send(std::slice::from_ref(&frame));
            link.engines[1].counters().unwrap().ports[3].out_frames > 0
        });
        assert!(receiver.receive(1)[0] == frame);

        far.run("ip link delete host");
        let dropped = || link.engines[1].counters().unwrap().ports[3].out_dropped_overflow;
        let before = dropped();
        sender.send(&[frame]);
        eventually(|| dropped() > before);
        rotate(&link.engines, AES, 1);
    });
}

#[test]
fn generated_traffic_checks_out_on_all_ten_ports() {
    isolated(|| {
        let sites = Site::pair(1500);
        let config = |end: usize| format!("line = {{ {} }}\ntraffic = 500", UDP4[end]);
        let engines = [0, 1].map(|end| sites[end].try_engine(&config(end)).unwrap());
        rotate(&engines, AES, 0);
        for engine in &engines {
            eventually(|| (engine.counters().unwrap().ports.iter()).all(|p| p.out_frames >= 12));
            let seen = engine.counters().unwrap().checker;
            assert!(seen.good_frames >= 120);
            assert_eq!(
                seen.lost_frames + seen.corrupt_frames + seen.reordered_frames,
                0
            );
        }
    });
}
