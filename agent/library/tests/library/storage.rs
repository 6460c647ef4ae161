use std::fs;
use std::path::PathBuf;

use qtrunk_library::{Library, MAX_MODULES, module_folders};
use serde_json::json;

use crate::fixture::{Site, assert_says, manifest, serving, target};

fn stored(site: &Site) -> Vec<PathBuf> {
    module_folders(&site.path("agent")).unwrap()
}

#[test]
fn modules_and_their_versions_outlast_a_restart() {
    let site = Site::new();
    let added = site.release(2).add_to(&site.open()).unwrap();
    let library = site.open();
    assert_eq!(library.list(&target()), [added]);
    assert_eq!(serving(&library), Some(2));
    assert!(library.get("other", &target()).unwrap().is_none());
    assert_says(site.release(1).add_to(&library), "older than version 2");
    site.release(2).add_to(&library).unwrap();
    assert_eq!(stored(&site).len(), 1);
}

#[test]
fn a_release_that_never_loads_gives_way_to_the_one_that_works() {
    let site = Site::new();
    let library = site.open();
    let first = site.release(1).add_to(&library).unwrap();
    library.confirm(&first).unwrap();
    let second = site.release(2).add_to(&library).unwrap();
    assert_eq!(serving(&library), Some(2));

    site.open().withdraw(&second).unwrap();
    let library = site.open();
    assert_eq!(serving(&library), Some(1));
    site.release(1).add_to(&library).unwrap();

    site.release(2).add_to(&library).unwrap();
    library.confirm(&second).unwrap();
    assert_eq!(stored(&site).len(), 1);
    site.release(2).add_to(&library).unwrap();
    library.withdraw(&second).unwrap();
    assert_eq!(serving(&site.open()), Some(2));
    assert_says(site.release(1).add_to(&site.open()), "older");
}

#[test]
fn a_failing_release_cannot_erase_the_version_before_it() {
    let site = Site::new();
    let library = site.open();
    site.release(2).add_to(&library).unwrap();
    let failing = site.release(3).add_to(&library).unwrap();
    library.withdraw(&failing).unwrap();
    assert_says(site.release(1).add_to(&library), "older than version 2");
}

#[test]
fn a_new_shell_does_not_bring_an_old_version_back() {
    let site = Site::new();
    let library = site.open();
    site.release(2).add_to(&library).unwrap();
    let mut upgraded = target();
    upgraded.shell = "ff".repeat(8);
    assert!(library.list(&upgraded).is_empty());

    let add = |version| {
        let mut manifest = manifest("demo", version);
        manifest["target"] = json!(upgraded);
        let bundle = site.sign(&manifest);
        library.add(
            &bundle.manifest,
            &bundle.signature,
            &bundle.image,
            &upgraded,
        )
    };
    assert_says(add(1), "older");
    library.confirm(&add(2).unwrap()).unwrap();
    assert_eq!(library.list(&upgraded).len(), 1);
    assert_eq!(serving(&library), Some(2));
}

#[test]
fn a_damaged_copy_is_never_served_and_is_mended_by_sending_it_again() {
    let site = Site::new();
    let library = site.open();
    site.release(2).add_to(&library).unwrap();
    let folder = &stored(&site)[0];
    let damages: [(&dyn Fn(), &str); 4] = [
        (
            &|| fs::write(folder.join("image.bin"), [0; 800]).unwrap(),
            "altered",
        ),
        (
            &|| fs::remove_file(folder.join("signature.json")).unwrap(),
            "unsigned",
        ),
        (&|| site.release(1).write(folder), "altered"),
        (&|| fs::remove_dir_all(folder).unwrap(), "No such file"),
    ];
    for (damage, reason) in damages {
        damage();
        assert_eq!(serving(&site.open()), None);
        assert_says(site.release(1).add_to(&site.open()), "older");
        assert_says(library.get("demo-128", &target()), reason);
        assert!(library.list(&target()).is_empty());
        site.release(2).add_to(&library).unwrap();
        assert_eq!(serving(&library), Some(2));
    }
}

#[test]
fn a_write_that_stops_halfway_leaves_the_state_before_it() {
    let site = Site::new();
    let library = site.open();
    site.release(1).add_to(&library).unwrap();

    // The module's files are written, and then its record cannot be.
    fs::create_dir(site.path("agent/.draft")).unwrap();
    assert!(!site.release(2).add_to(&library).unwrap_err().is_refusal());
    assert_eq!(stored(&site).len(), 2);
    assert_eq!(serving(&library), Some(1));

    fs::remove_dir(site.path("agent/.draft")).unwrap();
    fs::write(site.path("agent/.draft"), "{\"format\": 1, \"mod").unwrap();
    let library = site.open();
    assert_eq!(serving(&library), Some(1));
    library.confirm(&library.list(&target())[0]).unwrap();
    assert_eq!(stored(&site).len(), 1);
}

#[test]
fn a_damaged_or_newer_record_is_refused_rather_than_forgotten() {
    let site = Site::new();
    site.release(1).add_to(&site.open()).unwrap();
    for (content, reason) in [
        ("", "accepted.json is malformed"),
        (r#"{"format": 2}"#, "accepted.json has format 2"),
    ] {
        fs::write(site.path("agent/accepted.json"), content).unwrap();
        assert_says(Library::open(&site.path("agent"), site.signers()), reason);
    }
}

#[test]
fn the_later_module_serves_a_cipher_that_two_offer() {
    let site = Site::new();
    let library = site.open();
    let mut rival = manifest("demo", 5);
    rival["name"] = json!("rival");
    for (bundle, version) in [
        (site.release(1), 1),
        (site.sign(&rival), 5),
        (site.release(1), 1),
    ] {
        bundle.add_to(&library).unwrap();
        assert_eq!(serving(&library), Some(version));
    }
}

#[test]
fn the_number_of_modules_is_bounded() {
    let site = Site::new();
    let library = site.open();
    for version in 1..=MAX_MODULES as u32 {
        site.release(version).add_to(&library).unwrap();
    }
    assert_says(site.release(100).add_to(&library), "its limit");
    library.confirm(&library.list(&target())[0]).unwrap();
    site.release(100).add_to(&library).unwrap();
    assert_eq!(stored(&site).len(), 2);
}
