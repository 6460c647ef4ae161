//! One test for each way in which real key managers have been seen to behave.

use std::fs;
use std::time::Duration;

use qtrunk_qkd::{Client, KeyId, Kind, Method, Settings};
use qtrunk_tls::{Credentials, Files, Fingerprint};
use rustls::pki_types::{CertificateDer, pem::PemObject};

use crate::emulator::Emulator;
use crate::{assert_fails, assert_same, ids, share};

#[tokio::test]
async fn by_the_standard() {
    let emulator = Emulator::start("");
    let [mut alice, mut bob] = emulator.pair();
    assert_eq!(share(&mut alice, &mut bob, 500).await.len(), 128);
    assert_eq!(share(&mut bob, &mut alice, 2).await[0].bytes.len(), 32);
    let status = bob.status().await.unwrap();
    assert_eq!(status.stored_keys, Some(870));
    assert_eq!(status.target_kme_id.unwrap(), "kme-alice");

    let mut settings = emulator.settings("alice");
    (settings.method, settings.key_bits) = (Method::Get, Some(512));
    settings.url += "/api/v1/keys/";
    let mut by_get = emulator.client(&settings, "alice", "bob");
    assert_eq!(share(&mut by_get, &mut bob, 3).await[2].bytes.len(), 64);

    let mut misplaced = emulator.client(&settings, "carol", "bob");
    assert_fails(misplaced.draw(1).await, Kind::Refused, "no SAE of this KME");
}

#[tokio::test]
async fn one_key_per_request() {
    let emulator = Emulator::start("--quirk one-key-per-request");
    let [mut alice, mut bob] = emulator.pair();
    let mut drawn = Vec::new();
    for count in 1..=5 {
        drawn.extend(alice.draw(64).await.unwrap());
        assert_eq!(drawn.len(), count);
    }
    assert_same(&drawn, &bob.collect(&ids(&drawn)).await.unwrap());
}

#[tokio::test]
async fn size_is_ignored() {
    for bits in [352, 1024] {
        let emulator = Emulator::start(&format!("--quirk fixed-size={bits}"));
        let [mut alice, mut bob] = emulator.pair();
        let keys = share(&mut alice, &mut bob, 2).await;
        assert_eq!(keys[0].bytes.len() * 8, bits);
    }
    let emulator = Emulator::start("--quirk fixed-size=248");
    assert_fails(emulator.pair()[0].draw(2).await, Kind::Faulty, "248 bits");
}

#[tokio::test]
async fn status_is_wrong() {
    for (quirk, stored) in [("zeros", None), ("overfull", Some(11_001))] {
        let emulator = Emulator::start(&format!("--quirk status={quirk}"));
        let [mut alice, mut bob] = emulator.pair();
        assert_eq!(alice.status().await.unwrap().stored_keys, stored);
        assert_eq!(share(&mut alice, &mut bob, 9).await.len(), 9);
    }
}

#[tokio::test]
async fn short_pool() {
    for answer in ["fewer", "400", "503"] {
        let emulator = Emulator::start(&format!("--initial-keys 21 --quirk short-pool={answer}"));
        let [mut alice, mut bob] = emulator.pair();
        let mut count = 0;
        while count < 21 {
            count += share(&mut alice, &mut bob, 64).await.len();
        }
        let mut waits = Vec::new();
        for _ in 0..9 {
            let error = alice.draw(64).await.unwrap_err();
            assert_eq!(error.kind, Kind::NoKeys, "{answer}: {error}");
            waits.push(error.retry_after.as_millis());
        }
        assert_eq!(waits, [10, 20, 40, 80, 160, 320, 640, 1000, 1000]);
    }
}

#[tokio::test]
async fn an_id_or_a_key_repeats() {
    for (quirk, words) in [("id", "repeated the key ID"), ("key", "an earlier key")] {
        let emulator = Emulator::start(&format!("--quirk repeat={quirk}"));
        let [mut alice, mut bob] = emulator.pair();
        share(&mut alice, &mut bob, 4).await;
        assert_fails(alice.draw(4).await, Kind::Faulty, words);

        // The slave notices too, even where the master has restarted and forgotten.
        share(&mut alice, &mut bob, 4).await;
        let unaware = emulator.pair()[0].draw(4).await.unwrap();
        assert_fails(bob.collect(&ids(&unaware)).await, Kind::Faulty, words);
    }
}

#[tokio::test]
async fn ids_are_upper_case_or_no_uuids() {
    for (quirk, odd) in [("upper", 'A'..='F'), ("opaque", '&'..='&')] {
        let emulator = Emulator::start(&format!("--quirk key-ids={quirk} --quirk get-only"));
        let [mut alice, mut bob] = emulator.pair();
        let keys = share(&mut alice, &mut bob, 5).await;
        assert!((keys.iter()).any(|key| key.id.as_str().contains(|c| odd.contains(&c))));
    }
}

#[tokio::test]
async fn the_far_kme_is_late() {
    let emulator = Emulator::start("--quirk far-delay=0.3");
    let [mut alice, mut bob] = emulator.pair();
    share(&mut alice, &mut bob, 8).await;
    let never = [KeyId::new("never-drawn".into()).unwrap()];
    assert_fails(bob.collect(&never).await, Kind::NotFound, "not found");
    share(&mut alice, &mut bob, 8).await;
}

#[tokio::test]
async fn the_far_copy_expires() {
    let emulator = Emulator::start("--quirk far-expiry=3");
    let [mut alice, mut bob] = emulator.pair();
    let neglected = alice.draw(2).await.unwrap();
    tokio::time::sleep(Duration::from_secs(3)).await;
    assert_fails(bob.collect(&ids(&neglected)).await, Kind::NotFound, "400");
    share(&mut alice, &mut bob, 2).await;
}

#[tokio::test]
async fn a_draw_wipes_the_one_before() {
    // A draw that has to step down must still be one batch at the KME.
    let emulator = Emulator::start("--initial-keys 20 --quirk wipe-uncollected");
    let [mut alice, mut bob] = emulator.pair();
    share(&mut alice, &mut bob, 64).await;
    let wiped = alice.draw(2).await.unwrap();
    share(&mut alice, &mut bob, 2).await;
    assert_fails(bob.collect(&ids(&wiped)).await, Kind::NotFound, "400");
}

#[tokio::test]
async fn a_consumed_id_gives_401() {
    let emulator = Emulator::start("--quirk missing-status=401");
    let [mut alice, mut bob] = emulator.pair();
    let consumed = share(&mut alice, &mut bob, 1).await;
    assert_fails(bob.collect(&ids(&consumed)).await, Kind::Refused, "401");
    share(&mut alice, &mut bob, 1).await;
}

#[tokio::test]
async fn other_statuses_and_error_bodies() {
    for (status, body, kind, words) in [
        (404, "", Kind::Refused, "404 Not Found: emulated fault"),
        (409, "", Kind::Refused, "409 Conflict: emulated fault"),
        (500, "empty", Kind::Unreachable, "500 Internal Server Error"),
        (504, "html", Kind::Unreachable, "<html> <h1>Error</h1>"),
    ] {
        let mut options = format!("--quirk fail-with={status}");
        if !body.is_empty() {
            options += &format!(" --quirk error-body={body}");
        }
        let emulator = Emulator::start(&options);
        let [mut alice, _] = emulator.pair();
        for _ in 0..2 {
            assert_eq!(alice.draw(5).await.unwrap().len(), 5);
            assert!(assert_fails(alice.draw(5).await, kind, words).len() < 250);
        }
    }
}

#[tokio::test]
async fn a_reply_is_lost() {
    let emulator = Emulator::start("--quirk lose-replies");
    let [mut alice, mut bob] = emulator.pair();
    share(&mut alice, &mut bob, 10).await;
    assert_fails(alice.draw(10).await, Kind::Unreachable, "hung up");
    assert_eq!(alice.status().await.unwrap().stored_keys, Some(980));
    let drawn = alice.draw(10).await.unwrap();
    let lost = bob.collect(&ids(&drawn)).await;
    assert_fails(lost, Kind::Unreachable, "hung up");
}

#[tokio::test]
async fn the_certificate_is_not_for_the_address() {
    let emulator = Emulator::start("--quirk foreign-name");
    let pin_of = |kme| {
        let certificate = CertificateDer::from_pem_file(emulator.files(kme).certificate);
        Some(Fingerprint::of(&certificate.unwrap()))
    };
    for (name, pin, refusal) in [
        (
            None,
            None,
            Some("for [\"kme-alice\"], not for \"127.0.0.1\""),
        ),
        (Some("kme-bob"), None, Some("not for \"kme-bob\"")),
        (None, pin_of("kme-bob"), Some("not the pinned one")),
        (Some("kme-alice"), None, None),
        (None, pin_of("kme-alice"), None),
    ] {
        let settings = Settings {
            name: name.map(String::from),
            pin,
            ..emulator.settings("alice")
        };
        let drawn = emulator.client(&settings, "alice", "bob").draw(1).await;
        match refusal {
            Some(words) => drop(assert_fails(drawn, Kind::Refused, words)),
            None => assert_eq!(drawn.unwrap().len(), 1),
        }
    }
}

#[tokio::test]
async fn an_old_and_odd_server() {
    let quirks = "tls12-only rsa url-prefix=/qkd/kme1 get-only extra-members".split(' ');
    let options: String = quirks.map(|quirk| format!(" --quirk {quirk}")).collect();
    let emulator = Emulator::start(&options);
    let [mut alice, mut bob] = emulator.pair();
    assert_eq!(share(&mut alice, &mut bob, 7).await.len(), 7);
    assert_eq!(bob.status().await.unwrap().stored_keys, Some(993));
}

#[tokio::test]
async fn replaced_credentials_end_the_open_connection() {
    let emulator = Emulator::start("");
    let (own, other) = (emulator.files("sae-alice"), emulator.files("sae-carol"));
    let credentials = Credentials::load(Files::clone(&own)).unwrap();
    let mut alice = Client::new(&emulator.settings("alice"), &credentials, "bob").unwrap();
    alice.draw(1).await.unwrap();
    fs::copy(other.certificate, own.certificate).unwrap();
    fs::copy(other.key, own.key).unwrap();
    assert!(credentials.reload().unwrap());
    assert_fails(alice.draw(1).await, Kind::Refused, "'carol' is no SAE");
}
