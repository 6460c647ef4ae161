//! Someone who controls the line, or holds an old key, gains nothing by waiting.

use qtrunk_protocol::limits::{FLIGHT_TIME, RECEIVE_GRACE};
use qtrunk_protocol::{Command, State};

use crate::scenarios::{AES, secured, use_cipher};
use crate::world::{BOTH, FOLLOWER, LEADER, World, link};

fn allowing_plain() -> World {
    let mut world = secured(|_| {});
    for site in BOTH {
        world.sites[site].policy.allow_unprotected = vec!["plain".into()];
        world.start(site);
    }
    world.reach(State::Secured, 2.0);
    world
}

fn receive_with(world: &World, cipher: &str) -> [bool; 2] {
    BOTH.map(|site| world.sites[site].engine.board().receives_with(cipher))
}

#[test]
fn a_peer_that_is_cut_off_cannot_send_under_its_last_key_for_good() {
    for restart in [false, true] {
        let mut world = secured(|settings| settings.max_key_age_s = 60.0);
        world.weather.partitioned = true;
        world.cut_channel();
        if restart {
            BOTH.into_iter().for_each(|site| world.start(site));
        }
        world.run(60.0);
        assert_eq!(receive_with(&world, AES), [true; 2]);
        world.run(RECEIVE_GRACE.as_secs_f64() + 0.1);
        assert!(world.sites.iter().all(|s| !s.engine.board().holds_keys()));
    }
}

#[test]
fn holding_back_the_new_cells_does_not_keep_plain_open() {
    let mut world = allowing_plain();
    world.call(LEADER, use_cipher("plain")).unwrap();
    world.run(0.5);
    world.weather.line_cut = true;
    let quiet = link(|settings| settings.rekey_interval_s = 0.0);
    world.call(LEADER, Command::Apply(quiet)).unwrap();
    assert_eq!(receive_with(&world, "plain"), [true; 2]);
    world.run(FLIGHT_TIME.as_secs_f64() + 0.1);
    assert_eq!(receive_with(&world, "plain"), [false; 2]);
}

#[test]
fn a_change_to_plain_that_breaks_off_leaves_nobody_sending_in_clear() {
    let mut world = allowing_plain();
    world.ask(LEADER, use_cipher("plain"));
    let in_clear = |world: &World| world.ciphers()[FOLLOWER].as_deref() == Some("plain");
    assert!(world.run_until(5.0, in_clear));
    world.kill(LEADER);
    world.run(0.01);
    assert_eq!(world.ciphers(), [Some(AES.into()), None]);
}
