//! Advice for a terminal of 100 columns.

use std::fmt::Write;

use super::findings::LEAST_SHARE;
use super::{Advice, Finding, Place};
use crate::terminal::{counted, duration, percent, wrap};

/// A cause of less than this fraction of the time is not listed.
const LEAST_LISTED: f64 = 0.005;

impl Advice {
    /// The whole report, with at most `top` findings.
    pub fn text(&self, top: usize) -> String {
        let mut paragraphs = vec![self.idleness()];
        let findings = self.findings.iter().take(top).enumerate();
        paragraphs.extend(findings.map(|(index, finding)| self.finding(index + 1, finding)));
        paragraphs.push(match self.findings.len() {
            0 if self.judged_ns == 0 => String::new(),
            0 => format!(
                "No rule found a fault that costs {:.0}% of the time. `wavescope summary` lists the \
                 longest kernels,\nand `wavescope record --counters roofline` shows what bounds them.\n",
                LEAST_SHARE * 100.0
            ),
            1 if top > 0 => String::new(),
            all if all > top => {
                let more = counted((all - top) as u64, "smaller finding", "smaller findings");
                format!("Savings overlap, and do not add up. --top {all} shows {more}.\n")
            }
            _ => "Savings overlap, and do not add up.\n".into(),
        });
        let caveats = self.caveats.iter().map(|caveat| caveat.wrapped() + "\n");
        paragraphs.push(caveats.collect());
        paragraphs.retain(|paragraph| !paragraph.is_empty());
        paragraphs.join("\n")
    }

    fn idleness(&self) -> String {
        let Some(idle_share) = self.idle_share else {
            return "There is no timed GPU work to judge.\n".into();
        };
        let mut sentence = format!(
            "The GPU was idle for {} of {}",
            percent(idle_share),
            duration(self.judged_ns as f64)
        );
        if self.start_up_ns as f64 >= self.judged_ns as f64 * LEAST_LISTED {
            let start_up = duration(self.start_up_ns as f64);
            let _ = write!(sentence, ", leaving out {start_up} before first launches");
        }
        let mut text = sentence + ".\n";
        for row in self.idle.iter().filter(|row| row.share >= LEAST_LISTED) {
            let _ = writeln!(text, "{:>8}  while {}", percent(row.share), row.label);
        }
        text
    }

    fn finding(&self, number: usize, finding: &Finding) -> String {
        let mut text = format!("{number}. {} [{}]\n", finding.title, finding.rule);
        let mut line = |lead: &str, words: &str| {
            let _ = writeln!(text, "{}", wrap(&format!("   {lead:10}"), words));
        };
        if let (Some(saving_ns), Some(share)) = (finding.saving_ns, finding.share) {
            let how = if finding.rough { "perhaps" } else { "about" };
            let saving = duration(saving_ns as f64);
            line("Saves", &format!("{how} {saving} ({})", percent(share)));
        }
        line("Evidence", &finding.evidence.join(" "));
        for (index, place) in finding.places.iter().enumerate() {
            line(if index == 0 { "Where" } else { "" }, &self.place(place));
        }
        line("Change", &finding.remedy);
        text
    }

    fn place(&self, place: &Place) -> String {
        match place.start_ns {
            Some(start) => {
                let seconds = start.saturating_sub(self.origin_ns) as f64 / 1e9;
                format!("{} (see {seconds:.6}s)", place.what)
            }
            None => place.what.clone(),
        }
    }
}
