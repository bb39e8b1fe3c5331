//! What can be chosen about the virtual machine, and how the choices are spelt.

use std::fmt::{self, Display};
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::str::FromStr;

use crate::{Error, Model, Result};

/// A description of the virtual machine. [`SETTINGS`] says what each field means.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Config {
    /// The `gpus` setting.
    pub gpus: u32,
    /// The `model` setting.
    pub model: Model,
    /// The `partitions` setting.
    pub partitions: u32,
    /// The `units` setting.
    pub units: Option<u32>,
    /// The `drift-ppm` setting.
    pub drift_ppm: i32,
    /// The `overlap-ns` setting.
    pub overlap_ns: u64,
    /// The `hang` setting.
    pub hang: Option<String>,
    /// The `fault` setting.
    pub fault: Option<String>,
    /// The `zero-counters` setting.
    pub zero_counters: bool,
    /// The `dispatch-log` setting.
    pub dispatch_log: Option<PathBuf>,
    /// The `threads` setting.
    pub threads: Option<u32>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            gpus: 1,
            model: Model::default(),
            partitions: 1,
            units: None,
            drift_ppm: 0,
            overlap_ns: 0,
            hang: None,
            fault: None,
            zero_counters: false,
            dispatch_log: None,
            threads: None,
        }
    }
}

type Problem = String;

/// One `key=value` choice.
pub struct Setting {
    /// The text before the equals sign.
    pub key: &'static str,
    /// A placeholder for the text after it.
    pub value: &'static str,
    /// What it does.
    pub help: &'static str,
    set: fn(&mut Config, &str) -> std::result::Result<(), Problem>,
    get: fn(&Config) -> Option<String>,
}

/// Every setting that [`Config::set`] accepts.
pub const SETTINGS: &[Setting] = &[
    Setting {
        key: "gpus",
        value: "N",
        help: "Number of GPUs, 1 to 8 (default 1)",
        set: |c, text| number(text, 1..=8).map(|n| c.gpus = n),
        get: |c| Some(c.gpus.to_string()),
    },
    Setting {
        key: "model",
        value: "NAME",
        help: "mi210 (gfx90a, the default) or mi300x (gfx942)",
        set: |c, text| model(text).map(|model| c.model = model),
        get: |c| Some(c.model.spec().name.into()),
    },
    Setting {
        key: "partitions",
        value: "N",
        help: "Split each MI300X into 1, 2, 4 or 8 devices (default 1)",
        set: |c, text| number(text, 1..=8).map(|n| c.partitions = n),
        get: |c| Some(c.partitions.to_string()),
    },
    Setting {
        key: "units",
        value: "N",
        help: "Compute units enabled in each GPU; the others are disabled (default 104 or 304)",
        set: |c, text| number(text, 1..=320).map(|n| c.units = Some(n)),
        get: |c| c.units.map(|n| n.to_string()),
    },
    Setting {
        key: "drift-ppm",
        value: "N",
        help: "Run the GPU clock fast, or slow if negative, by N parts per million",
        set: |c, text| number(text, -100_000..=100_000).map(|n| c.drift_ppm = n),
        get: |c| Some(c.drift_ppm.to_string()),
    },
    Setting {
        key: "overlap-ns",
        value: "N",
        help: "Report back-to-back kernels of a queue as overlapping by at least N nanoseconds",
        set: |c, text| number(text, 0..=1_000_000_000).map(|n| c.overlap_ns = n),
        get: |c| Some(c.overlap_ns.to_string()),
    },
    Setting {
        key: "hang",
        value: "TEXT",
        help: "Kernels whose mangled name contains TEXT never finish",
        set: |c, text| line(text).map(|text| c.hang = Some(text)),
        get: |c| c.hang.clone(),
    },
    Setting {
        key: "fault",
        value: "TEXT",
        help: "Kernels whose mangled name contains TEXT cause a memory fault",
        set: |c, text| line(text).map(|text| c.fault = Some(text)),
        get: |c| c.fault.clone(),
    },
    Setting {
        key: "zero-counters",
        value: "N",
        help: "With 1, every hardware counter reads zero, as on a badly set-up machine",
        set: |c, text| number(text, 0..=1).map(|n: u8| c.zero_counters = n == 1),
        get: |c| Some(u8::from(c.zero_counters).to_string()),
    },
    Setting {
        key: "dispatch-log",
        value: "FILE",
        help: "Append a line to FILE for each kernel that a device starts",
        set: |c, text| line(text).map(|text| c.dispatch_log = Some(text.into())),
        get: |c| c.dispatch_log.as_ref().map(|p| p.display().to_string()),
    },
    Setting {
        key: "threads",
        value: "N",
        help: "Host threads that run kernels (default: one for each core)",
        set: |c, text| number(text, 1..=1024).map(|n| c.threads = Some(n)),
        get: |c| c.threads.map(|n| n.to_string()),
    },
];

fn number<T>(text: &str, range: RangeInclusive<T>) -> std::result::Result<T, Problem>
where
    T: FromStr + PartialOrd + Display,
{
    let number = text.parse().ok().filter(|n| range.contains(n));
    number.ok_or_else(|| format!("give a number from {} to {}", range.start(), range.end()))
}

fn model(text: &str) -> std::result::Result<Model, Problem> {
    let names = Model::ALL.map(|model| model.spec().name);
    let index = names.iter().position(|n| n.eq_ignore_ascii_case(text));
    let model = index.map(|index| Model::ALL[index]);
    model.ok_or_else(|| format!("the models are {}", names.join(", ")))
}

fn line(text: &str) -> std::result::Result<String, Problem> {
    if text.is_empty() || text.contains(['\n', '\r']) {
        return Err("give one line of text after the equals sign".into());
    }
    Ok(text.into())
}

impl Config {
    /// Applies one `key=value` setting.
    pub fn set(&mut self, setting: &str) -> Result<()> {
        let (key, value) = setting.split_once('=').unwrap_or((setting, ""));
        let outcome = match SETTINGS.iter().find(|known| known.key == key) {
            Some(known) => (known.set)(self, value),
            None => {
                let keys: Vec<_> = SETTINGS.iter().map(|known| known.key).collect();
                Err(format!("write KEY=VALUE, with one of {}", keys.join(", ")))
            }
        };
        outcome.map_err(|problem| Error::Setting {
            setting: setting.into(),
            problem,
        })
    }

    /// Checks each field's range, and the fields against each other.
    pub(crate) fn check(&self) -> Result<()> {
        self.to_string().parse::<Self>()?;
        let spec = self.model.spec();
        let (name, xccs) = (spec.name, spec.xccs);
        if !xccs.is_multiple_of(self.partitions) {
            return Err(Error::Setting {
                setting: format!("partitions={}", self.partitions),
                problem: "only model=mi300x can be split, into 2, 4 or 8".into(),
            });
        }
        let fewest = xccs * spec.engines_per_xcc;
        let most = fewest * spec.units_per_engine;
        match self.units {
            Some(n) if n < fewest || n > most || !n.is_multiple_of(xccs) => Err(Error::Setting {
                setting: format!("units={n}"),
                problem: match xccs {
                    1 => format!("an {name} has {fewest} to {most}"),
                    _ => format!("an {name} has {fewest} to {most}, in steps of {xccs}"),
                },
            }),
            _ => Ok(()),
        }
    }
}

/// One setting a line, in the form that [`FromStr`] reads.
impl Display for Config {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for setting in SETTINGS {
            if let Some(value) = (setting.get)(self) {
                writeln!(f, "{}={value}", setting.key)?;
            }
        }
        Ok(())
    }
}

impl FromStr for Config {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut config = Self::default();
        text.lines().try_for_each(|setting| config.set(setting))?;
        Ok(config)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_setting_survives_the_trip_through_text() {
        let text = "gpus=3\nmodel=mi300x\npartitions=4\nunits=240\ndrift-ppm=-50\noverlap-ns=7\n\
                    hang=a=b\nfault=c d\nzero-counters=1\ndispatch-log=/log\nthreads=2\n";
        let config: Config = text.parse().unwrap();
        config.check().unwrap();
        assert_eq!(config.to_string(), text);
        assert_eq!(text.lines().count(), SETTINGS.len());
    }

    #[test]
    fn a_bad_setting_is_refused_with_the_remedy() {
        for (text, remedy) in [
            ("gpus=9", "from 1 to 8"),
            ("gpus", "from 1 to 8"),
            ("colour=red", "one of gpus, model"),
            ("model=h100", "mi210, mi300x"),
            ("hang=", "one line of text"),
            ("partitions=2", "only model=mi300x"),
            ("model=mi300x\npartitions=3", "2, 4 or 8"),
            ("units=113", "8 to 112"),
            ("model=mi300x\nunits=100", "steps of 8"),
        ] {
            let outcome = text.parse().and_then(|config: Config| config.check());
            let message = outcome.unwrap_err().to_string();
            assert!(message.contains(remedy), "{text}: {message}");
        }
    }
}
