//! Keeps the fuzz targets working between the long runs.

mod targets;

#[test]
fn every_seed_reaches_its_goal_and_survives_damage() {
    for target in targets::TARGETS {
        for (index, seed) in (target.seeds)().iter().enumerate() {
            assert!((target.check)(seed), "{} seed {index}", target.name);
            for at in (0..seed.len()).step_by(seed.len() / 64 + 1) {
                let mut damaged = seed.clone();
                damaged[at] ^= 1 << (at % 8);
                (target.check)(&damaged);
                (target.check)(&seed[..at]);
            }
        }
    }
}
