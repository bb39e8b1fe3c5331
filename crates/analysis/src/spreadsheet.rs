//! What a spreadsheet would make of text in a CSV file.

/// Whether it would run the text as a formula, unless an apostrophe is put in front. Some
/// spreadsheets pass over blanks, tabs and line ends first.
#[inline]
pub fn is_formula(text: &str) -> bool {
    text.trim_start().starts_with(['=', '+', '-', '@'])
}
