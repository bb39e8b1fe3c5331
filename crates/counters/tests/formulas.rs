//! The catalogue, the language and the planner.

use wavescope_counters::*;

const ARCHITECTURES: [(&str, usize); 8] = [
    ("gfx900", 67),
    ("gfx906", 86),
    ("gfx908", 386),
    ("gfx90a", 473),
    ("gfx942", 419),
    ("gfx950", 628),
    ("gfx1030", 89),
    ("gfx1201", 58),
];

fn with(formulas: &[(&str, &str)]) -> Catalogue {
    let mut catalogue = Catalogue::builtin("gfx90a");
    for (name, formula) in formulas {
        catalogue.add(Definition {
            name: name.to_string(),
            description: String::new(),
            unit: String::new(),
            source: Source::Formula(formula.to_string()),
        });
    }
    catalogue
}

/// `TCC_HIT` is [[1, 2, 3], [4, 5, 6]] by die and instance. `SQ_WAVES` is [10, 30] by engine, or a
/// hundred times that if accumulated. `TCC_MISS` is not available.
fn evaluate(formula: &str) -> Result<Vec<f64>, String> {
    let read = |event: &Event| {
        let engines = vec![(Dimension::ShaderEngine, 2)];
        let caches = vec![(Dimension::Xcc, 2), (Dimension::Instance, 3)];
        match (&*event.name, event.accumulation) {
            ("SQ_WAVES", Accumulation::None) => Values::new(engines, vec![10.0, 30.0]),
            ("SQ_WAVES", _) => Values::new(engines, vec![1000.0, 3000.0]),
            ("TCC_HIT", _) => Values::new(caches, (1..=6).map(f64::from).collect()),
            _ => Values::new(caches, vec![1.0]),
        }
    };
    let hardware = Hardware::parse("simd_count 416\nsimd_per_cu 4\n");
    let metric = with(&[("X", formula)]).compile("X");
    let values = metric.and_then(|metric| metric.evaluate(read, |name| hardware.constant(name)));
    values
        .map(|values| values.data().to_vec())
        .map_err(|error| error.to_string())
}

#[test]
fn every_built_in_counter_compiles_and_fits_one_pass() {
    let mut failures = Vec::new();
    for (architecture, count) in ARCHITECTURES {
        let catalogue = Catalogue::builtin(architecture);
        let names = catalogue.definitions().iter().map(|known| &known.name);
        let is_amds = |name: &&String| name.contains(char::is_uppercase);
        assert_eq!(
            names.clone().filter(is_amds).count(),
            count,
            "{architecture}"
        );
        let hardware = Hardware::default();
        let errors = names.filter_map(|name| hardware.metric(&catalogue, name).err());
        failures.extend(errors.map(|error| format!("{architecture}: {error}")));
    }
    assert_eq!(failures, [""; 0]);
}

#[test]
fn the_whole_language_is_evaluated() {
    for (formula, expected) in [
        ("1 + 2*3 - 8/4/2", &[6.0][..]),
        ("-(1.5e1 - .5) * -2 // a comment", &[29.0]),
        ("100 - SQ_WAVES", &[90.0, 70.0]),
        ("60 / sq_waves", &[6.0, 2.0]),
        ("SQ_WAVES * SQ_WAVES", &[100.0, 900.0]),
        ("CU_NUM + num_xcc", &[105.0]),
        ("reduce(TCC_HIT, sum) + reduce(TCC_HIT, avr)", &[24.5]),
        ("reduce(TCC_HIT, max) - reduce(TCC_HIT, min)", &[5.0]),
        ("reduce(TCC_HIT, sum, [DIMENSION_XCC])", &[5.0, 7.0, 9.0]),
        ("reduce(TCC_HIT, max, [DIMENSION_INSTANCE])", &[3.0, 6.0]),
        ("select(TCC_HIT, [DIMENSION_XCC=[1]])", &[4.0, 5.0, 6.0]),
        (
            "select(TCC_HIT, [DIMENSION_XCC=[0], DIMENSION_INSTANCE=[0,2:2]])",
            &[1.0, 3.0],
        ),
        ("accumulate(SQ_WAVES, HIGH_RES) / SQ_WAVES", &[100.0, 100.0]),
        ("TCC_HIT[2]", &[9.0]),
        ("sum(TCC_HIT,2) * max(TCC_HIT,16)", &[108.0]),
    ] {
        assert_eq!(evaluate(formula).as_deref(), Ok(expected), "{formula}");
    }
}

#[test]
fn nothing_is_built_on_what_is_not_available() {
    for formula in ["1/0", "0 * reduce(TCC_MISS, max)", "L2CacheHit", "hive_id"] {
        assert!(evaluate(formula).unwrap()[0].is_nan(), "{formula}");
    }
}

#[test]
fn a_wrong_formula_says_what_is_wrong() {
    for (formula, expected) in [
        (
            "SQ_WAVE + 1",
            "gfx90a has no counter \"SQ_WAVE\", which X uses; did you mean SQ_WAVES?",
        ),
        (
            "2 * (1 +",
            "the formula of X is wrong at column 9: expected a counter, a number or \"(\", and found the end",
        ),
        (
            "reduce(SQ_WAVES, mean)",
            "the formula of X is wrong at column 18: expected sum, avr, min or max, and found \"mean)\"",
        ),
        (
            "1 + X",
            "X is defined in terms of itself: X -> X; take one of these steps out",
        ),
        (
            "SQ_WAVES + TCC_HIT",
            "X cannot be worked out: it combines 2 values with 6; reduce() one or both first",
        ),
        (
            "TCC_HIT[3]",
            "X cannot be worked out: it selects 3 in DIMENSION_INSTANCE, which runs from 0 to 2 on this GPU",
        ),
        (
            "accumulate(TCC_HIT, LOW_RES)",
            "X cannot be worked out: only the SQ block's own counters can be accumulated, and TCC_HIT is none",
        ),
        (
            &"(".repeat(1_000_000),
            "X is nested more than 64 deep; make its formula simpler",
        ),
    ] {
        assert_eq!(evaluate(formula), Err(expected.into()));
    }
}

#[test]
fn long_and_doubling_definitions_stay_cheap() {
    assert_eq!(evaluate(&["1"; 100_000].join("+")), Ok(vec![100_000.0]));
    let chain: Vec<_> = (0..100)
        .map(|n| (format!("D{}", n + 1), format!("D{n}+D{n}")))
        .collect();
    let chain = chain.iter().map(|(name, text)| (&**name, &**text));
    let catalogue = with(&Vec::from_iter(chain.chain([("D0", "1")])));
    let doubled = catalogue.compile("D60").unwrap();
    let value = doubled.evaluate(|_| unreachable!(), |_| None).unwrap();
    assert_eq!(value.total(), Some(2f64.powi(60)));
    let name = "D100".into();
    assert_eq!(
        catalogue.compile("D100").unwrap_err(),
        Error::TooDeep { name }
    );
}

#[test]
fn passes_respect_each_block_and_share_events() {
    let plan_for = |names: &[&str]| {
        let catalogue = with(&[("BIG", "TCC_HIT+TCC_MISS+TCC_REQ+TCC_READ+TCC_WRITE")]);
        let compile = |name: &&str| vec![catalogue.compile(name).ok()];
        plan(&Vec::from_iter(names.iter().map(compile))).map_err(|error| error.to_string())
    };
    assert_eq!(
        plan_for(&["FETCH_SIZE", "WRITE_SIZE", "L2CacheHit", "TCC_EA_RDREQ"]),
        Ok(vec![vec![0, 1, 3], vec![2]])
    );
    assert_eq!(plan_for(SETS[2].1).unwrap().len(), 2);
    let latencies = ["LdsLatency", "VmemLatency", "SmemLatency"];
    assert_eq!(plan_for(&latencies), Ok(vec![vec![0, 1], vec![2]]));
    assert!(
        plan_for(&["BIG"])
            .unwrap_err()
            .starts_with("BIG needs 5 counters of the TCC block at once, and the block has 4")
    );
}
