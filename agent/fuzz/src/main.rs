//! libFuzzer on the target that QTRUNK_FUZZ names. Its last argument is the corpus's folder.

#![no_main]

mod targets;

use std::path::PathBuf;
use std::sync::LazyLock;
use std::{env, fs};

use targets::{TARGETS, Target};

static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let name = env::var("QTRUNK_FUZZ").unwrap_or_default();
    let target = TARGETS.iter().find(|target| target.name == name);
    target.expect("QTRUNK_FUZZ names a target")
});

fn plant_seeds() {
    let corpus = env::args_os().next_back().map(PathBuf::from);
    if let Some(corpus) = corpus.filter(|path| path.is_dir()) {
        for (index, seed) in (TARGET.seeds)().iter().enumerate() {
            fs::write(corpus.join(format!("seed-{index}")), seed).unwrap();
        }
    }
}

libfuzzer_sys::fuzz_target!(init: plant_seeds(), |input: &[u8]| {
    (TARGET.check)(input);
});
