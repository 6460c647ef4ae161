//! Seeded schedules of requests and faults. The world checks safety all the way, and each
//! schedule ends by checking that the link comes back by itself, within two seconds.
//!
//! `QTRUNK_SCHEDULES=FROM..TO` chooses the seeds.

use std::panic::catch_unwind;

use qtrunk_protocol::limits::{FLIGHT_TIME, LAST_FLIGHT_TIME};
use qtrunk_protocol::{Command, Link, State};
use rand::Rng;
use rand::seq::IndexedRandom;

use crate::world::{BOTH, FOLLOWER, ID, LEADER, Weather, World, link};

const CIPHERS: [&str; 7] = [
    "aes-128-gcm",
    "aes-256-gcm",
    "camellia-256-gcm",
    "ascon-aead128",
    "plain",
    "broken",
    "unknown",
];

const RECOVERY_S: f64 = 2.0;

/// How much a schedule may break.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Severity {
    /// Agents, channel and KMEs fail, but no board may lose a cell, or ever stop sending.
    Seamless,
    /// Keys may grow too old, so boards may stop, but lose no cell.
    Lossless,
    /// Keys are also erased, by operators and by faults.
    Destructive,
}

#[test]
fn the_link_is_safe_and_comes_back() {
    let seeds = std::env::var("QTRUNK_SCHEDULES").unwrap_or("0..3000".into());
    let (from, to) = seeds.split_once("..").expect("FROM..TO");
    for seed in from.parse::<u64>().unwrap()..to.parse().unwrap() {
        assert!(catch_unwind(|| run(seed)).is_ok(), "seed {seed} failed");
    }
}

fn run(seed: u64) {
    let severities = [
        Severity::Seamless,
        Severity::Lossless,
        Severity::Destructive,
    ];
    let severity = severities[seed as usize % 3];
    let mut world = World::new(seed);
    let calm = Weather {
        load_time: 0.1,
        ..world.weather.clone()
    };
    world.observer.losses_allowed = severity == Severity::Destructive;
    world.sites[LEADER].policy.allow_unprotected = vec!["plain".into()];
    world.start(LEADER);
    world.ask(LEADER, Command::Apply(link(|_| {})));

    let mut sent = [false; 2];
    for _ in 0..40 {
        disturb(&mut world, severity);
        let pause = pick(&mut world, &[0.0002, 0.002, 0.02, 0.3, 1.5]);
        let pause = pause * world.random.random::<f64>();
        world.run(pause);
        let sends = world.ciphers().map(|cipher| cipher.is_some());
        let stopped = BOTH.iter().any(|&site| sent[site] && !sends[site]);
        assert!(!stopped || severity > Severity::Seamless, "a board stopped");
        sent = sends;
    }
    recover(&mut world, calm);
}

fn pick<T: Copy>(world: &mut World, choices: &[T]) -> T {
    *choices.choose(&mut world.random).unwrap()
}

fn random_link(world: &mut World, severity: Severity) -> Link {
    link(|settings| {
        settings.cipher = pick(world, &CIPHERS).into();
        settings.rekey_interval_s = pick(world, &[0.0, 0.03, 0.2, 1.0, 1.0]);
        settings.rekey_bytes = pick(world, &[0, 0, 0, 3000]);
        settings.min_rekey_interval_s = pick(world, &[0.0, 0.0, 0.4]);
        if severity > Severity::Seamless {
            settings.continue_without_qkd = world.random.random_bool(0.4);
            settings.max_key_age_s = pick(world, &[1.0, 3.0, 8.0]);
        }
    })
}

fn disturb(world: &mut World, severity: Severity) {
    let site = pick(world, &BOTH);
    let on = world.random.random_bool(0.35);
    let calls = world.random.random_range(0..8);
    let id = ID.to_owned();
    let choices = if severity == Severity::Destructive {
        32
    } else {
        25
    };
    match world.random.random_range(0..choices) {
        0..5 => {
            let link = random_link(world, severity);
            world.ask(LEADER, Command::Apply(link));
        }
        5..7 => {
            for _ in 0..=calls {
                world.ask(LEADER, Command::Rotate(id.clone()));
            }
        }
        7 => world.cut_channel(),
        8 => {
            world.renewing = true;
            world.act(LEADER, |_| {});
        }
        9 => world.start(site),
        10 => world.doom(site, calls),
        11 => world.sites[site].engine.board().calls_left = Some(calls),
        12..17 => revive(world),
        17 => world.weather.partitioned = on,
        18 => world.weather.kme_down[site] = on,
        19 => world.weather.kmes_disagree = on,
        20 => world.weather.line_cut = on,
        21 => world.weather.channel_delay = pick(world, &[0.0002, 0.01, 0.5]),
        22 => {
            let flight = match severity {
                Severity::Lossless => LAST_FLIGHT_TIME,
                _ => FLIGHT_TIME,
            };
            world.weather.line_delay = pick(world, &[0.0, 0.1, 0.99]) * flight.as_secs_f64();
        }
        23 => world.weather.kme_delay = pick(world, &[0.001, 0.1, 2.0]),
        24 => world.weather.load_time = pick(world, &[0.001, 0.1, 3.0]),
        25 => drop(world.ask(site, Command::Zeroize(id))),
        26..29 => drop(world.ask(site, Command::Resume(id))),
        29 => drop(world.ask(site, Command::Delete(id))),
        30 => world.weather.disk_full[site] = on,
        _ => world.sites[site].engine.board().lose_power(),
    }
}

fn revive(world: &mut World) {
    for site in BOTH {
        match &mut world.sites[site].agent {
            Some(agent) => agent.host_mut().doomed = false,
            None => world.start(site),
        }
        world.sites[site].engine.board().calls_left = None;
    }
}

fn recover(world: &mut World, calm: Weather) {
    world.weather = calm;
    revive(world);
    // The faults have ended once the last message, cell and answer that they delayed is in.
    world.run_out();
    let stored = world.status(LEADER).link;
    let is_usable = |link: Link| !["plain", "broken"].contains(&&*link.settings.cipher);
    if stored.is_some_and(is_usable) && !BOTH.iter().any(|&site| world.status(site).zeroized) {
        assert_comes_back(world);
    }

    let unanswered = |world: &World| {
        let mut calls = world.calls.iter();
        let call = calls.find(|call| call.answer.is_none() && !call.orphaned)?;
        Some((call.command.clone(), world.status(call.site)))
    };
    world.run_until(30.0, |world| unanswered(world).is_none());
    if let Some(call) = unanswered(world) {
        panic!("no answer to {call:?}");
    }

    // What operators did on purpose, they also have to undo.
    if !world.status(LEADER).link.is_some_and(is_usable) {
        world.run(2.0);
        world.call(LEADER, Command::Apply(link(|_| {}))).unwrap();
    }
    for site in BOTH {
        if world.status(site).zeroized {
            assert!(world.run_until(10.0, |world| world.status(site).link.is_some()));
            world.call(site, Command::Resume(ID.into())).unwrap();
        }
    }
    assert_comes_back(world);

    let (before, key) = (world.observer.verified, world.status(LEADER).key_id);
    world.observer.losses_allowed = false;
    // The stock may still hold keys that the KMEs disagreed on.
    let rotated = (0..3).find_map(|_| {
        world.run(1.1);
        world.call(LEADER, Command::Rotate(ID.into())).ok()
    });
    assert_ne!(rotated.unwrap().key_id, key);
    world.run(0.5);
    assert!(world.observer.verified[LEADER] > before[LEADER]);
    assert!(world.observer.verified[FOLLOWER] > before[FOLLOWER]);
}

fn assert_comes_back(world: &mut World) {
    let secured = |world: &World| {
        let [leader, follower] = BOTH.map(|site| world.status(site));
        let cipher = leader.link.as_ref().map(|l| l.settings.cipher.clone());
        [&leader, &follower].map(|end| end.condition.state) == [State::Secured; 2]
            && (&leader.link, &leader.key_id) == (&follower.link, &follower.key_id)
            && world.ciphers() == [cipher.clone(), cipher]
    };
    let back = world.run_until(RECOVERY_S, secured);
    assert!(back, "{:#?}", BOTH.map(|site| world.status(site)));
}
