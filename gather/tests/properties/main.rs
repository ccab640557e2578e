//! Seeded property tests of the parsers. `PROPTEST_RNG_SEED` and `PROPTEST_CASES` try other inputs.

mod damage;
mod invariants;
mod round_trips;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn seeded() -> ProptestConfig {
    let default = ProptestConfig::default();
    let rng_seed = if default.rng_seed == RngSeed::Random { RngSeed::Fixed(1) } else { default.rng_seed };
    ProptestConfig { rng_seed, failure_persistence: None, ..default }
}

macro_rules! hold_for_damaged_samples {
    ($($target:ident),*) => {
        proptest! {
            #![proptest_config(seeded())]
            $(#[test]
            fn $target(data in damage::samples_of(stringify!($target))) {
                println!("{}", data.escape_ascii());
                invariants::$target(&data);
            })*
        }
    };
}

hold_for_damaged_samples!(
    host_list,
    output_pattern,
    scontrol,
    quantity,
    options,
    settings,
    spool_record,
    written_diagnosis,
    cleaned_text,
    log,
    kernel_log,
    site_rules,
    script_trace
);
