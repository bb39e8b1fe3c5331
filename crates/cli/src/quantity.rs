//! Quantities as people type them.

use std::time::Duration;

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

#[cfg(test)]
mod tests {
    use super::*;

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
