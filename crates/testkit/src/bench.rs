//! Comparing variants of a measurement within one run, as every benchmark should.

/// A name, and a function that takes one measurement.
pub type Variant<'a> = (&'a str, &'a mut dyn FnMut() -> f64);

/// Measures the variants in turn, `rounds` times over, so that a busy spell hits them all alike.
/// Prints each one's figures beside the first's, which is the baseline, and returns the medians.
pub fn compare(title: &str, unit: &str, rounds: usize, variants: &mut [Variant]) -> Vec<f64> {
    let mut samples = vec![Vec::new(); variants.len()];
    for _ in 0..rounds {
        for ((_, measure), samples) in variants.iter_mut().zip(&mut samples) {
            samples.push(measure());
        }
    }
    for samples in &mut samples {
        samples.sort_by(f64::total_cmp);
    }
    let medians: Vec<f64> = samples.iter().map(|sorted| sorted[rounds / 2]).collect();

    println!("\n{title} ({unit}, {rounds} rounds)");
    let width = variants.iter().map(|(name, _)| name.len()).max();
    let width = width.unwrap_or(0);
    let headings = ["median", "least", "most", "added"].map(|heading| format!("{heading:>11}"));
    println!("  {:width$}{}", "", headings.concat());
    for (((name, _), sorted), &median) in variants.iter().zip(&samples).zip(&medians) {
        let figures = [median, sorted[0], sorted[rounds - 1], median - medians[0]];
        let figures = figures.map(|figure| format!("{figure:11.2}"));
        println!("  {name:width$}{}", figures.concat());
    }
    medians
}
