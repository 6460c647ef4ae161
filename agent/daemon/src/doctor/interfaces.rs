//! Checks of the devices that a line's engine uses. None of them changes a device.

use std::ffi::CStr;
use std::fs::File;
use std::io::ErrorKind;
use std::path::Path;
use std::{iter, ptr};

use qtrunk_ports::{Device, LineConfig as Medium, open_line};
use qtrunk_shell::card::Card;

use super::finding::Finding;
use crate::config::{EngineConfig, LineConfig};

pub fn check(line: &LineConfig) -> Vec<Finding> {
    match &line.engine {
        EngineConfig::Fpga { device } => vec![card(device)],
        EngineConfig::Rtl { socket } => vec![match socket.metadata() {
            Ok(_) => Finding::ok("board", format!("{} is there", socket.display())),
            Err(error) => Finding::fail(
                "board",
                format!("{}: {error}", socket.display()),
                "Start the board, or correct `socket`.",
            ),
        }],
        EngineConfig::Cpu(engine) => {
            let clients = (engine.clients.iter())
                .map(|client| device(&format!("client port {}", client.port), &client.device));
            clients.chain([medium(&engine.line)]).collect()
        }
    }
}

fn card(device: &Path) -> Finding {
    match Card::watch(device).and_then(|mut card| card.require_shell()) {
        Ok(status) if status.line.up => Finding::ok("card", "its shell runs, and its line is up"),
        Ok(_) => Finding::fail(
            "card",
            "its line is down",
            "Check the fibre, and that the far end has FEC off.",
        ),
        Err(error) => Finding::fail("card", error.to_string(), "See `qtrunk board status`."),
    }
}

fn device(subject: &str, device: &Device) -> Finding {
    match device {
        Device::Interface(name) => interface(subject, name),
        Device::Tap(_) => match File::options().read(true).write(true).open("/dev/net/tun") {
            Ok(_) => Finding::ok(subject, format!("{device}, which the agent makes")),
            Err(error) => Finding::fail(
                subject,
                format!("/dev/net/tun: {error}"),
                "Load the tun module, or pass that device into the container.",
            ),
        },
    }
}

fn medium(medium: &Medium) -> Finding {
    const SUBJECT: &str = "line";
    match (open_line(medium), medium) {
        (Ok(_), Medium::Ethernet { interface: name }) => interface(SUBJECT, name),
        (Ok(_), Medium::Udp { bind, peer }) => {
            Finding::ok(SUBJECT, format!("UDP from {bind} to {peer}"))
        }
        (Err(error), Medium::Udp { bind, .. }) if error.kind() == ErrorKind::AddrInUse => {
            let text = format!("UDP {bind} is in use, as it is while the agent runs");
            Finding::ok(SUBJECT, text)
        }
        (Err(error), _) if error.kind() == ErrorKind::PermissionDenied => {
            Finding::fail(SUBJECT, error, "Run the doctor as root.")
        }
        (Err(error), _) => Finding::fail(
            SUBJECT,
            error,
            "Compare `line` in [line.engine] with `ip address` and `ip route`.",
        ),
    }
}

fn interface(subject: &str, name: &str) -> Finding {
    let entries = entries(name);
    let has = |flag: libc::c_int| entries.iter().any(|entry| entry.flags & flag as u32 != 0);
    let text = |state| format!("interface {name:?} {state}");
    if entries.is_empty() {
        let advice = "Use a name that `ip link` lists.";
        Finding::fail(subject, text("does not exist"), advice)
    } else if !has(libc::IFF_UP) {
        let advice = format!("Run `ip link set {name} up`, and make that permanent.");
        Finding::fail(subject, text("is down"), advice)
    } else if !has(libc::IFF_LOWER_UP) {
        let advice = "Check the cable, and the device at its other end.";
        Finding::fail(subject, text("has no carrier"), advice)
    } else if entries.iter().any(|entry| entry.is_ipv4) && subject != "line" {
        let advice = "All that arrives there crosses the link, and also reaches this host. \
                      Remove the address unless you want that.";
        Finding::warn(subject, text("has an IPv4 address"), advice)
    } else {
        Finding::ok(subject, text("is up"))
    }
}

struct Entry {
    flags: u32,
    is_ipv4: bool,
}

/// One entry for the interface, and one for each of its addresses.
fn entries(name: &str) -> Vec<Entry> {
    let mut list = ptr::null_mut();
    // SAFETY: getifaddrs makes a list whose nodes, names and addresses are valid or null until it
    // is freed, and nothing of it is kept.
    unsafe {
        if libc::getifaddrs(&mut list) != 0 {
            return Vec::new();
        }
        let entries = iter::successors(list.as_ref(), |node| node.ifa_next.as_ref())
            .filter(|node| CStr::from_ptr(node.ifa_name).to_bytes() == name.as_bytes())
            .map(|node| Entry {
                flags: node.ifa_flags,
                is_ipv4: (node.ifa_addr.as_ref())
                    .is_some_and(|address| i32::from(address.sa_family) == libc::AF_INET),
            })
            .collect();
        libc::freeifaddrs(list);
        entries
    }
}
