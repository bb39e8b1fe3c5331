//! `metrics.xml`, which the clients of rocprofiler v1 expect to find on disk.

use wavescope_counters::{Catalogue, Definition, Source};

const ARCHITECTURES: &str = "gfx900 gfx906 gfx908 gfx90a gfx940 gfx941 gfx942 gfx950 \
    gfx1010 gfx1030 gfx1031 gfx1032 gfx1100 gfx1101 gfx1102 gfx1200 gfx1201";

/// The built-in catalogue. An architecture that has the same counters as the one before names it
/// as its base.
pub fn xml() -> String {
    let mut text = String::from(
        "# Wavescope's built-in counters, generated from its catalogue.\n\
         # To add a metric, edit a copy and name that in ROCP_METRICS.\n",
    );
    let mut before: Option<Catalogue> = None;
    for name in ARCHITECTURES.split_whitespace() {
        let catalogue = Catalogue::builtin(name);
        match before.filter(|before| before.definitions() == catalogue.definitions()) {
            Some(same) => text += &format!("\n<{name} base=\"{}\">\n", same.architecture()),
            None => {
                text += &format!("\n<{name}>\n");
                text.extend(catalogue.definitions().iter().map(element));
            }
        }
        text += &format!("</{name}>\n");
        before = Some(catalogue);
    }
    text
}

fn element(definition: &Definition) -> String {
    let escape = |text: &str| {
        text.replace('&', "&amp;")
            .replace('<', "&lt;")
            .replace('"', "&quot;")
    };
    let source = match &definition.source {
        Source::Event { block, number } => format!("block=\"{block}\" event=\"{number}\""),
        Source::Formula(text) | Source::LegacyFormula(text) => format!("expr=\"{}\"", escape(text)),
    };
    let [name, unit, description] =
        [&definition.name, &definition.unit, &definition.description].map(|text| escape(text));
    format!(
        "  <metric name=\"{name}\" {source} unit=\"{unit}\" descr=\"{description}\"></metric>\n"
    )
}
