//! One behaviour at a time. Unless a test erases keys, the world fails it if a cell is lost.

use qtrunk_protocol::limits::CELLS_PER_KEY;
use qtrunk_protocol::{Command, Failure, FailureKind, Message, Settings, State, Status};

use crate::board::CELL_BYTES;
use crate::world::{BOTH, FOLLOWER, ID, LEADER, World, link, seconds};

pub const AES: &str = "aes-256-gcm";
pub const CAMELLIA: &str = "camellia-256-gcm";

pub fn secured(edit: impl FnOnce(&mut Settings)) -> World {
    let mut world = World::new(1);
    world.run(0.2);
    let status = world.call(LEADER, Command::Apply(link(edit))).unwrap();
    assert_eq!(status.condition.state, State::Secured);
    world.run(0.05);
    world
}

pub fn use_cipher(cipher: &str) -> Command {
    Command::Apply(link(|settings| settings.cipher = cipher.into()))
}

fn both(cipher: &str) -> [Option<String>; 2] {
    [Some(cipher.into()), Some(cipher.into())]
}

impl World {
    fn states(&self) -> [State; 2] {
        BOTH.map(|site| self.status(site).condition.state)
    }

    #[track_caller]
    pub fn reach(&mut self, state: State, limit: f64) {
        let reached = self.run_until(limit, |world| world.states() == [state; 2]);
        assert!(reached, "{:#?}", BOTH.map(|site| self.status(site)));
    }

    /// QKD keys consumed and moves of the sender, over some time.
    fn count(&mut self, time: f64) -> (u64, u64) {
        let before = self.status(LEADER).keys;
        self.run(time);
        let after = self.status(LEADER).keys;
        (
            after.consumed - before.consumed,
            after.switches - before.switches,
        )
    }

    fn rotate(&mut self) -> Result<Status, Failure> {
        self.call(LEADER, Command::Rotate(ID.into()))
    }
}

#[test]
fn a_rotation_a_second_takes_one_key_each_and_reads_no_counter() {
    let mut world = secured(|_| {});
    assert_eq!(world.count(100.0), (100, 100));
    let keys = world.status(FOLLOWER).keys;
    assert_eq!((keys.consumed, keys.discarded), (101, 0));
    assert!(keys.in_stock <= 4, "{keys:?}");
    assert_eq!(world.sites[LEADER].engine.board().counter_reads, 0);
}

#[test]
fn offers_are_pipelined_past_one_a_round_trip() {
    let mut world = secured(|settings| settings.rekey_interval_s = 0.0003);
    world.weather.channel_delay = 0.0005;
    world.run(1.0);
    let (consumed, _) = world.count(3.0);
    assert!((9_990..=10_010).contains(&consumed), "{consumed}");
}

#[test]
fn either_ends_bytes_cause_a_rotation_up_to_the_cap() {
    let limit = |settings: &mut Settings| {
        settings.rekey_interval_s = 0.0;
        settings.rekey_bytes = 20 * CELL_BYTES;
    };
    let mut world = secured(limit);
    assert!((9..=10).contains(&world.count(20.5).0));
    world.rotate().unwrap();
    (0..20).for_each(|_| world.sites[FOLLOWER].engine.board().send_cell());
    assert_eq!(world.count(0.2), (1, 1));

    let mut world = secured(|settings| {
        limit(settings);
        settings.min_rekey_interval_s = 5.0;
    });
    assert_eq!(world.count(21.0), (4, 4));
}

#[test]
fn half_the_packet_numbers_cost_no_qkd_key() {
    let mut world = secured(|settings| settings.rekey_interval_s = 0.0);
    for site in BOTH {
        world.sites[site].engine.board().cells_sent = CELLS_PER_KEY;
        assert_eq!(world.count(5.0), (0, 1));
    }
}

#[test]
fn without_keys_a_link_starves_then_blocks_then_recovers() {
    for site in BOTH {
        let mut world = secured(|settings| settings.max_key_age_s = 20.0);
        world.weather.kme_down[site] = true;
        world.reach(State::Starved, 10.0);
        assert_eq!(world.count(5.0), (0, 5));
        assert_eq!(world.rotate().unwrap_err().kind, FailureKind::NoKey);
        world.call(LEADER, use_cipher(CAMELLIA)).unwrap();
        let short = link(|settings| settings.max_key_age_s = 20.0);
        world.call(LEADER, Command::Apply(short)).unwrap();

        world.reach(State::Blocked, 14.5);
        world.run(0.01);
        assert_eq!(world.ciphers(), [None, None]);
        let reason = world.status(FOLLOWER).condition.reason;
        assert!(reason.ends_with("key manager: no keys"), "{reason}");
        world.weather.kme_down[site] = false;
        world.reach(State::Secured, 1.1);
    }
}

#[test]
fn the_exporter_alone_takes_over_without_a_gap_and_says_so() {
    let mut world = secured(|settings| {
        settings.max_key_age_s = 10.0;
        settings.continue_without_qkd = true;
    });
    world.weather.kme_down = [true; 2];
    world.reach(State::Starved, 10.0);
    assert!(!world.run_until(6.0, |world| world.status(LEADER).without_qkd()));
    assert!(!world.run_until(60.0, |world| world.ciphers() != both(AES)));
    for status in BOTH.map(|site| world.status(site)) {
        assert!(status.without_qkd() && status.condition.reason.contains("without QKD"));
    }

    let status = world.call(LEADER, use_cipher(AES)).unwrap();
    assert_eq!(status.condition.state, State::Blocked);
    world.run(0.1);
    assert_eq!(world.ciphers(), [None, None]);
    world.weather.kme_down = [false; 2];
    world.reach(State::Secured, 1.1);
}

#[test]
fn keys_that_differ_are_never_used() {
    let mut world = secured(|_| {});
    world.weather.kmes_disagree = true;
    world.reach(State::Starved, 10.0);
    let drawn = world.keys_drawn;
    assert_eq!(world.count(10.0).0, 0);
    assert!(world.keys_drawn - drawn <= 40);
    let status = world.status(LEADER);
    assert!(status.condition.reason.contains("different keys"));
    assert!(status.keys.failed_confirmations >= 10);
}

#[test]
fn zeroize_holds_across_restarts_until_that_end_is_resumed() {
    for site in BOTH {
        let mut world = secured(|_| {});
        world.call(site, Command::Zeroize(ID.into())).unwrap();
        world.run(0.01);
        assert!(world.sites.iter().all(|s| !s.engine.board().holds_keys()));
        assert_eq!(BOTH.map(|site| world.status(site).keys.in_stock), [0, 0]);
        BOTH.into_iter().for_each(|site| world.start(site));
        world.run(5.0);
        world.call(1 - site, Command::Resume(ID.into())).unwrap();
        assert_eq!(world.rotate().unwrap_err().kind, FailureKind::Zeroized);
        assert_eq!(world.states(), [State::Blocked; 2]);

        let status = world.call(site, Command::Resume(ID.into())).unwrap();
        assert_eq!(status.condition.state, State::Secured);
        assert_eq!(world.ciphers(), both(AES));
    }
}

#[test]
fn the_leader_cannot_lift_the_followers_hold() {
    let mut world = secured(|_| {});
    world.call(FOLLOWER, Command::Zeroize(ID.into())).unwrap();
    world.run(0.01);
    world.call(LEADER, Command::Delete(ID.into())).unwrap();
    let status = world.call(LEADER, use_cipher(AES)).unwrap();
    assert_eq!(status.condition.reason, "zeroized at bob");
    world.run(5.0);
    assert_eq!(world.ciphers(), [None, None]);
}

#[test]
fn deleting_at_the_leader_empties_both_ends() {
    let mut world = secured(|_| {});
    world.call(LEADER, Command::Delete(ID.into())).unwrap();
    world.run(1.0);
    for site in &world.sites {
        assert!(site.disk.link.is_none() && !site.engine.board().holds_keys());
    }
}

#[test]
fn keys_rotate_during_a_slow_change_which_a_second_one_cannot_cross() {
    let mut world = secured(|_| {});
    world.weather.load_time = 50.0;
    let first = world.ask(LEADER, use_cipher(CAMELLIA));
    let same = world.ask(LEADER, use_cipher(CAMELLIA));
    let other = world.call(LEADER, use_cipher("ascon-aead128"));
    assert_eq!(other.unwrap_err().kind, FailureKind::Conflict);
    assert_eq!(world.count(3.0), (3, 3));
    assert_eq!(world.status(FOLLOWER).changing_to.unwrap(), CAMELLIA);

    let change = world.answer_to(first).unwrap().last_change.unwrap();
    world.answer_to(same).unwrap();
    assert_eq!(world.ciphers(), both(CAMELLIA));
    assert_eq!(
        (change.leader.load, change.follower.load),
        (seconds(1.0), seconds(2.0))
    );
    assert!(change.total > seconds(3.0) && change.key < seconds(0.001));
}

#[test]
fn a_refusal_gives_its_reason_and_changes_nothing() {
    let mut world = secured(|_| {});
    world.sites[LEADER].policy.allow_unprotected = vec!["plain".into()];
    world.sites[FOLLOWER].policy.continue_without_qkd = false;
    BOTH.into_iter().for_each(|site| world.start(site));
    world.reach(State::Secured, 2.0);
    let weak = link(|s| (s.cipher, s.min_strength_bits) = ("aes-128-gcm".into(), 192));
    let without_qkd = link(|settings| settings.continue_without_qkd = true);
    let nonsense = link(|settings| settings.rekey_interval_s = f64::NAN);
    for (command, kind, by_peer, words) in [
        (
            use_cipher("plain"),
            FailureKind::Policy,
            true,
            "bob refuses: cipher: plain",
        ),
        (
            use_cipher("rot13"),
            FailureKind::Policy,
            false,
            "protects nothing",
        ),
        (
            use_cipher("broken"),
            FailureKind::Load,
            true,
            "known-answer",
        ),
        (
            use_cipher("unknown"),
            FailureKind::ModuleMissing,
            false,
            "unknown",
        ),
        (
            Command::Apply(weak),
            FailureKind::Policy,
            false,
            "min_strength_bits",
        ),
        (
            Command::Apply(without_qkd),
            FailureKind::Policy,
            true,
            "continue_without_qkd",
        ),
        (
            Command::Apply(nonsense),
            FailureKind::Invalid,
            false,
            "rekey_interval_s",
        ),
    ] {
        let failure = world.call(LEADER, command).unwrap_err();
        assert_eq!((failure.kind, failure.by_peer), (kind, by_peer));
        assert!(failure.reason.contains(words), "{failure}");
        let disturbed = |w: &World| w.ciphers() != both(AES) || w.states() != [State::Secured; 2];
        assert!(!world.run_until(3.0, disturbed));
        assert!(
            world
                .sites
                .iter()
                .all(|site| site.disk.link == Some(link(|_| {})))
        );
    }
}

#[test]
fn a_follower_that_dies_at_any_step_of_a_change_leaves_the_old_cipher() {
    for calls in 0..=4 {
        let mut world = secured(|settings| settings.rekey_interval_s = 0.0);
        world.doom(FOLLOWER, calls);
        let failure = world.call(LEADER, use_cipher(CAMELLIA)).unwrap_err();
        assert_eq!(failure.kind, FailureKind::PeerDown);
        world.run(2.0);
        world.start(FOLLOWER);
        world.reach(State::Secured, 2.0);
        assert_eq!(world.ciphers(), both(AES));
    }
}

#[test]
fn a_change_that_cannot_be_stored_is_undone() {
    let mut world = secured(|_| {});
    world.weather.disk_full[LEADER] = true;
    let failure = world.call(LEADER, use_cipher(CAMELLIA)).unwrap_err();
    assert_eq!(failure.kind, FailureKind::Storage);
    world.run(0.6);
    assert_eq!(world.ciphers(), both(AES));
}

#[test]
fn a_new_channel_costs_no_key_and_never_shows() {
    let mut world = secured(|settings| settings.rekey_interval_s = 0.0);
    let before = world.status(LEADER);
    world.renewing = true;
    assert!(!world.run_until(5.0, |world| world.states() != [State::Secured; 2]));
    assert!(!world.renewing);
    assert_eq!(world.status(LEADER), before);
}

#[test]
fn a_slow_line_delays_rotations_and_a_cut_one_does_not_stop_them() {
    let mut world = secured(|settings| settings.rekey_interval_s = 0.01);
    world.weather.line_delay = 2.9;
    assert!(world.count(30.0).0 < 100);
    world.weather.line_cut = true;
    assert!(world.count(30.0).0 > 20);
    for cipher in [CAMELLIA, "ascon-aead128", AES] {
        world.call(LEADER, use_cipher(cipher)).unwrap();
    }
}

#[test]
fn a_restart_under_a_stricter_file_erases_the_barred_ciphers_keys() {
    let mut world = secured(|_| {});
    world.observer.losses_allowed = true;
    world.sites[FOLLOWER].policy.ciphers = Some(vec![CAMELLIA.into()]);
    world.start(FOLLOWER);
    assert!(!world.sites[FOLLOWER].engine.board().holds_keys());
    world.reach(State::Blocked, 2.0);
    world.call(LEADER, use_cipher(CAMELLIA)).unwrap();
    assert_eq!(world.ciphers(), both(CAMELLIA));
}

#[test]
fn a_peer_that_breaks_the_rules_loses_the_channel_and_nothing_else() {
    for (site, message) in [(FOLLOWER, Message::Commit), (LEADER, Message::Delete)] {
        let mut world = secured(|_| {});
        world.observer.violations_allowed = true;
        world.act(site, |agent| agent.receive(message));
        assert!(world.status(site).condition.reason.contains(" sent "));
        world.reach(State::Secured, 2.0);
    }
}

#[test]
fn a_change_never_waits_for_slots_that_only_new_keys_can_free() {
    let mut world = secured(|settings| settings.rekey_interval_s = 0.0);
    world.ask(LEADER, use_cipher(CAMELLIA));
    assert!(world.run_until(5.0, |world| world.ciphers()[FOLLOWER] == both(CAMELLIA)[0]));
    world.weather.kme_down = [true; 2];
    world.start(LEADER);
    world.reach(State::Starved, 3.0);
    let failure = world.call(LEADER, use_cipher("ascon-aead128")).unwrap_err();
    assert_eq!(failure.kind, FailureKind::NoKey);
    world.weather.kme_down = [false; 2];
    world.reach(State::Secured, 1.0);
}

#[test]
fn a_restarted_follower_is_not_sent_for_keys_that_it_took_before() {
    let mut world = secured(|_| {});
    world.weather.channel_delay = 0.1;
    let fetched = world.status(FOLLOWER).keys.fetched;
    assert!(world.run_until(5.0, |world| world.status(FOLLOWER).keys.fetched > fetched));
    world.cut_channel();
    world.start(FOLLOWER);
    let blamed = |world: &World| world.status(LEADER).condition.reason.contains("not found");
    assert!(!world.run_until(5.0, blamed));
    world.reach(State::Secured, 0.5);
}

#[test]
fn a_link_does_not_wait_for_the_load_of_a_change_that_broke_off() {
    let mut world = secured(|_| {});
    world.weather.load_time = 1000.0;
    world.ask(LEADER, use_cipher(CAMELLIA));
    world.run(0.01);
    world.cut_channel();
    world.run(1.0);
    assert_eq!(world.count(3.0).0, 3);
}
