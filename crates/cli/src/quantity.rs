//! Quantities as people type them.

use std::ops::RangeInclusive;
use std::time::Duration;

use wavescope_probe::windows::Period;

/// More than any job has ranks.
const MOST_NUMBERS: u32 = 1 << 20;

/// A length of time with its unit, such as `1.5s` or `200 us`.
pub fn duration(text: &str) -> Result<Duration, String> {
    let text = text.trim();
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let seconds = match &*unit.to_lowercase() {
        "ns" => 1e-9,
        "us" | "µs" | "μs" => 1e-6,
        "ms" => 1e-3,
        "s" | "sec" => 1.0,
        "m" | "min" => 60.0,
        "h" => 3600.0,
        "" if number == "0" => 0.0,
        _ => f64::NAN,
    };
    let number = number.trim().parse().unwrap_or(f64::NAN);
    Duration::try_from_secs_f64(number * seconds)
        .map_err(|_| "write a number and a unit, such as 500us, 10ms, 1.5s, 2min or 1h".into())
}

/// As traces count time. What is longer than they can hold becomes their longest.
pub fn nanoseconds(time: Duration) -> u64 {
    time.as_nanos().try_into().unwrap_or(u64::MAX)
}

/// An amount of memory with its unit, such as `100MB` or `1.5 GiB`.
pub fn size(text: &str) -> Option<usize> {
    let (number, unit) = text.split_at(text.find(char::is_alphabetic)?);
    let unit = unit.trim().to_lowercase();
    let (prefix, step) = match unit.strip_suffix("ib") {
        Some(prefix) => (prefix, 1024_f64),
        None => (unit.strip_suffix('b')?, 1000.0),
    };
    let power = ["", "k", "m", "g", "t"]
        .iter()
        .position(|it| *it == prefix)?;
    let bytes = number.trim().parse::<f64>().ok()? * step.powi(power as i32);
    (bytes >= 0.0).then_some(bytes as usize)
}

/// One number, or all from one to another, such as `4-7`.
pub fn numbers(text: &str) -> Result<RangeInclusive<u32>, String> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    match (first.trim().parse::<u32>(), last.trim().parse()) {
        (Ok(first), Ok(last)) if first <= last && last - first < MOST_NUMBERS => Ok(first..=last),
        _ => Err("write numbers with commas between them, such as 3 or 0,4-7".into()),
    }
}

/// A percentage, with or without its sign, as a fraction.
pub fn percentage(text: &str) -> Result<f64, String> {
    match text.trim().trim_end_matches('%').trim_end().parse::<f64>() {
        Ok(percent) if percent.is_finite() && percent >= 0.0 => Ok(percent / 100.0),
        _ => Err("write a percentage that is not negative, such as 5 or 2.5%".into()),
    }
}

/// A wait, a length and perhaps a count, such as `10s:100ms:5`.
pub fn period(text: &str) -> Result<Period, String> {
    let (delay, length, repeats) = match text.split(':').collect::<Vec<_>>()[..] {
        [delay, length] => (delay, length, "0"),
        [delay, length, repeats] => (delay, length, repeats),
        _ => return Err("write two times and perhaps a count, such as 10s:100ms:5".into()),
    };
    let period = Period {
        delay: nanoseconds(duration(delay)?),
        length: nanoseconds(duration(length)?),
        repeats: (repeats.trim().parse()).map_err(|_| "the count must be a whole number")?,
    };
    match period.length {
        0 => Err("a window of no length would record nothing; make it longer".into()),
        _ => Ok(period),
    }
}

/// `3:9`, `3:` and `3` count from 0, and leave out the end. Ours count from 1, and include it.
pub fn launches_from_zero(text: &str) -> Option<String> {
    let (first, end) = text.split_once(':').unzip();
    let first = first.unwrap_or(text).parse::<u32>().ok()?.checked_add(1)?;
    Some(match end {
        None => first.to_string(),
        Some("") => format!("{first}-"),
        Some(end) => {
            let last = end.parse::<u32>().ok().filter(|&end| end >= first)?;
            format!("{first}-{last}")
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_size_needs_its_unit() {
        let sizes = ["100MB", " 1.5 kib ", "7B", "100", "5m", "-1MB"].map(size);
        assert_eq!(
            sizes,
            [Some(100_000_000), Some(1536), Some(7), None, None, None]
        );
    }

    #[test]
    fn a_duration_needs_its_unit() {
        for (text, microseconds) in [("1ms", 1000), (" 1.5 S", 1_500_000), ("7µs", 7), ("0", 0)] {
            assert_eq!(duration(text), Ok(Duration::from_micros(microseconds)));
        }
        for text in ["5", "-1s", "ms", "1,5s", "1e99h"] {
            assert!(duration(text).is_err(), "{text}");
        }
    }
}
