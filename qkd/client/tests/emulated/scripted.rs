//! Exact requests, and replies that no KME should give.

use std::sync::{Arc, Mutex};

use base64::prelude::{BASE64_STANDARD, Engine};
use qtrunk_qkd::{Client, KeyId, Kind, Settings};
use qtrunk_tls::{Credentials, Files, Profile};
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;

use crate::emulator::Emulator;
use crate::{assert_fails, ids};

type Requests = Arc<Mutex<Vec<String>>>;

/// Gives the replies in turn, each on a connection of its own, and then falls silent.
async fn script(emulator: &Emulator, replies: Vec<(u16, String)>) -> (Settings, Requests) {
    let credentials = Credentials::load(emulator.files("kme-alice")).unwrap();
    let acceptor = TlsAcceptor::from(Arc::new(credentials.server_config(Profile::Compatible)));
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let settings = Settings {
        url: format!("https://{}", listener.local_addr().unwrap()),
        ..emulator.settings("alice")
    };
    let requests = Requests::default();
    let log = requests.clone();
    tokio::spawn(async move {
        let mut refused = Vec::new();
        for (status, body) in replies {
            let (tcp, _) = listener.accept().await.unwrap();
            let mut tls = match acceptor.accept(tcp).into_fallible().await {
                Ok(tls) => tls,
                Err((_, tcp)) => {
                    refused.push(tcp); // closing it could overtake the alert
                    continue;
                }
            };
            let mut request = String::new();
            while !(request.ends_with('}')
                || request.starts_with("GET") && request.ends_with("\r\n\r\n"))
            {
                request.push(tls.read_u8().await.unwrap().into());
            }
            log.lock().unwrap().push(request);
            let reply = format!("HTTP/1.1 {status} X\r\nConnection: close\r\n\r\n{body}");
            // The client hangs up on a reply that is too long.
            let _ = tls.write_all(reply.as_bytes()).await;
            let _ = tls.shutdown().await;
        }
        std::future::pending::<()>().await
    });
    (settings, requests)
}

fn key_for(id: &str) -> String {
    BASE64_STANDARD.encode(format!("{:>32}", id.to_lowercase()))
}

fn container(ids: &[&str]) -> (u16, String) {
    let keys: Vec<_> = (ids
        .iter()
        .map(|id| json!({"key_ID": id, "key": key_for(id)})))
    .collect();
    (200, json!({ "keys": keys }).to_string())
}

#[tokio::test]
async fn it_names_number_and_size_and_remembers_a_limit() {
    let emulator = Emulator::start("");
    let too_many = (400, String::new());
    let replies = vec![
        too_many.clone(),
        container(&["a"]),
        too_many,
        container(&["b"]),
        container(&["c"]),
        container(&["d"]),
    ];
    let (settings, requests) = script(&emulator, replies).await;
    let mut client = emulator.client(&settings, "alice", "far side/ä");
    for _ in 0..4 {
        client.draw(50).await.unwrap();
    }
    let requests = requests.lock().unwrap();
    assert_eq!(requests.len(), 6);
    for (request, number) in requests.iter().zip([50, 1, 2, 1, 1, 1]) {
        assert!(request.starts_with("POST /api/v1/keys/far%20side%2F%C3%A4/enc_keys HTTP/1.1"));
        assert!(request.ends_with(&format!(r#"{{"number":{number},"size":256}}"#)));
    }
}

#[tokio::test]
async fn collected_keys_may_come_in_parts_in_any_order_and_case() {
    let emulator = Emulator::start("");
    let replies = vec![
        container(&["C", "a"]),
        (404, String::new()),
        container(&["b"]),
        container(&["other"]),
    ];
    let (settings, _) = script(&emulator, replies).await;
    let mut client = emulator.client(&settings, "alice", "bob");
    let asked = ["a", "b", "c", "d"].map(|id| KeyId::new(id.into()).unwrap());
    let keys = client.collect(&asked[..3]).await.unwrap();
    assert_eq!(ids(&keys), asked[..3]);
    for key in keys {
        assert_eq!(BASE64_STANDARD.encode(&key.bytes), key_for(key.id.as_str()));
    }
    assert_fails(client.collect(&asked[3..]).await, Kind::Faulty, "unasked");
}

#[tokio::test]
async fn a_prompt_kme_is_not_asked_long_for_keys_that_it_has_lost() {
    let emulator = Emulator::start("");
    // Pauses double from 10 ms, so half a second has room for seven requests, and two for nine.
    let mut replies = vec![container(&["a"])];
    replies.extend(vec![(404, String::new()); 7]);
    replies.push(container(&["b"]));
    let (settings, _) = script(&emulator, replies).await;
    let mut client = emulator.client(&settings, "alice", "bob");
    let [a, b] = ["a", "b"].map(|id| [KeyId::new(id.into()).unwrap()]);
    client.collect(&a).await.unwrap();
    assert_fails(client.collect(&b).await, Kind::NotFound, "404");
}

#[tokio::test]
async fn bad_replies_give_no_key_and_leak_none() {
    let emulator = Emulator::start("");
    let secret = key_for("secret");
    let entry = |id: &str, key: &str| json!({"keys": [{"key_ID": id, "key": key}]}).to_string();
    let zeros = BASE64_STANDARD.encode([0; 32]);
    let cases = [
        (200, json!({"keys": secret}).to_string(), "no key container"),
        (200, "[".repeat(100_000), "no key container"),
        (200, entry("a", &format!("{secret}!")), "not base64"),
        (200, entry("a", &zeros), "one byte over and over"),
        (200, entry("a\nb", &secret), "bad ID"),
        (200, entry(&"a".repeat(129), &secret), "bad ID"),
        (200, container(&["twice", "twice"]).1, "repeated the key ID"),
        (200, " ".repeat(2 << 20), "limit"),
        (500, entry("a", &secret), "500"),
        (500, entry("a", &secret).replace('}', ""), "[left out]"),
        (500, json!({"message": secret}).to_string(), "[left out]"),
        (302, String::new(), "302"),
    ];
    let replies = cases.iter().map(|case| (case.0, case.1.clone())).collect();
    let (mut settings, _) = script(&emulator, replies).await;
    let mut client = emulator.client(&settings, "alice", "bob");
    for (status, _, words) in cases {
        let kind = match (status, words) {
            (500, _) | (_, "limit") => Kind::Unreachable,
            (302, _) => Kind::Refused,
            _ => Kind::Faulty,
        };
        let message = assert_fails(client.draw(2).await, kind, words);
        assert!(!message.contains(&secret[..20]), "{message}");
    }

    settings.timeout_s = Some(0.05);
    let silence = emulator.client(&settings, "alice", "bob").draw(1).await;
    assert_fails(silence, Kind::Unreachable, "no answer within 50ms");

    let (settings, _) = script(&emulator, vec![container(&["a"])]).await;
    let stranger = Files {
        ca: emulator.files("sae-alice").ca,
        ..emulator.files("manager")
    };
    let mut client = Client::new(&settings, &Credentials::load(stranger).unwrap(), "bob").unwrap();
    assert_fails(client.draw(1).await, Kind::Refused, "refused our cert");
}

#[test]
fn bad_settings_name_their_field() {
    let check = |settings| {
        let settings: Settings = serde_json::from_value(settings).unwrap();
        settings.check().map_err(|error| error.field)
    };
    for url in [
        "https://kme",
        "HTTPS://[::1]:8443/a/",
        " https://192.0.2.1:1",
    ] {
        assert_eq!(check(json!({"url": url})), Ok(()), "{url}");
    }
    for url in [
        "http://kme",
        "kme:443",
        "https://kme:99999",
        "https://me@kme",
        "https://kme?a",
        "",
    ] {
        assert_eq!(check(json!({"url": url})), Err("url"), "{url}");
    }
    for (field, value) in [
        ("key_bits", json!(128)),
        ("timeout_s", json!(-1)),
        ("pin", json!("00".repeat(32))),
    ] {
        let settings = json!({"url": "https://kme", "name": "kme", field: value});
        assert_eq!(check(settings), Err(field));
    }
}
