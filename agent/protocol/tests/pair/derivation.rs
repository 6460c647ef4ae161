//! The derivation, against values that OpenSSL's HKDF gave for the formula in docs/keys.md.

use std::collections::HashSet;

use qtrunk_protocol::derive::{Context, Exporter, derive};

const CONTEXT: Context<'_> = Context {
    link: "alice-bob",
    leader: "alice",
    follower: "bob",
    cipher: "aes-128-gcm",
    key_bytes: 16,
    qkd: Some(("key-1", &[0x22; 32])),
    counter: 7,
};

fn outputs(exporter: u8, context: &Context<'_>) -> [String; 4] {
    let keys = derive(&Exporter::new([exporter; 48]), context);
    let (leader, follower) = (keys.leader, keys.follower);
    [
        &leader.key[..],
        &follower.key,
        &leader.proof.0,
        &follower.proof.0,
    ]
    .map(hex::encode)
}

#[test]
fn it_gives_the_known_answers() {
    let with_qkd = [
        "a9d51f3c46c9c0ad303c4f863ae22b2c",
        "b03a3fd8aaa88345baaf656e331ffc02",
        "94f0b6ec10d2817e8d4715d106715d49ceee4ab4e4f67e5f80cf3938c6cd07c3",
        "ba05f20fdfb8b3c81cf1e3fb5eae64e1afad8094808df061c6a745977f22f1c5",
    ];
    assert_eq!(outputs(0x11, &CONTEXT), with_qkd);
    let exporter_only = Context {
        qkd: None,
        ..CONTEXT
    };
    assert_eq!(
        outputs(0x11, &exporter_only)[0],
        "4a6352d53d171663a66e52a637a7a1a9"
    );
}

#[test]
fn every_input_changes_every_output() {
    let edits: [fn(&mut Context<'_>); 11] = [
        |_| {},
        |c| c.link = "alice-bo",
        |c| c.leader = "carol",
        |c| c.follower = "carol",
        |c| (c.leader, c.follower) = ("aliceb", "ob"),
        |c| c.cipher = "ascon-aead128",
        |c| c.key_bytes = 32,
        |c| c.qkd = Some(("key-2", &[0x22; 32])),
        |c| c.qkd = Some(("key-1", &[0x23; 32])),
        |c| c.qkd = None,
        |c| c.counter = 8,
    ];
    let mut seen = HashSet::new();
    for (edit, exporter) in edits.iter().flat_map(|edit| [(edit, 0x11), (edit, 0x12)]) {
        let mut context = CONTEXT;
        edit(&mut context);
        for output in outputs(exporter, &context) {
            assert!(seen.insert(output[..32].to_owned()));
        }
    }
}

#[test]
fn the_letter_case_of_a_name_does_not_count() {
    let shouted = Context {
        leader: "ALICE",
        follower: "Bob",
        ..CONTEXT
    };
    assert_eq!(outputs(0x11, &shouted), outputs(0x11, &CONTEXT));
}
