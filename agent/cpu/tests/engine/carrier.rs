//! The carrier that a host sees, behind a TAP device and at the far end of a cable.

use std::process::Command;
use std::time::Duration;

use qtrunk_engine::{Carrier, Direction, Engine, Number};

use crate::network::*;
use crate::support::*;

fn has_carrier(site: &Site) -> bool {
    let shown = site.within(|| Command::new("ip").args(["link", "show", "host"]).output());
    String::from_utf8_lossy(&shown.unwrap().stdout).contains("LOWER_UP")
}

#[test]
fn the_carrier_drops_when_told_and_when_sending_stops() {
    isolated(|| {
        for attachment in [Attachment::Tap, Attachment::Interface] {
            let link = Link::new(UDP4, 1500, [attachment; 2]);
            let (site, engine) = (&link.sites[0], &link.engines[0]);
            let mut hosts = link.sites.each_ref().map(Site::host);
            for (carrier, is_up) in [
                (Carrier::Dropped, false),
                (Carrier::Always, true),
                (Carrier::Dropped, false),
                (Carrier::WhileSending, true),
            ] {
                engine.set_carrier(carrier).unwrap();
                assert_eq!(has_carrier(site), is_up, "{attachment:?} {carrier:?}");
            }
            // The kernel starts a device's queue a moment after its carrier is back.
            let frame = [vec![2; 60]];
            for from in 0..2 {
                eventually(|| {
                    hosts[from].send(&frame);
                    link.engines[1 - from].counters().unwrap().ports[3].out_frames > 0
                });
                assert_eq!(hosts[1 - from].receive(1)[0], frame[0]);
            }

            let number = Number::ALL[1];
            (engine.install(Direction::Transmit, number, AES, &key_bytes(AES, 9))).unwrap();
            engine.send_with(number, Duration::from_millis(1)).unwrap();
            eventually(|| !has_carrier(site));
            rotate(&link.engines, AES, 2);
            eventually(|| has_carrier(site));
            drop(link.engines);
            assert!(!has_carrier(site));
        }
    });
}
