//! Outside text, made fit to be read.

use std::fmt::Write;

use unicode_general_category::{GeneralCategory, get_general_category};

/// Characters that steer a terminal, reorder text, or show as nothing or as a plain space.
fn is_hidden(character: char) -> bool {
    use GeneralCategory::{Control, Format, LineSeparator, ParagraphSeparator, SpaceSeparator};
    let is_filler = matches!(character, '\u{34f}' | '\u{115f}' | '\u{1160}' | '\u{2800}' | '\u{3164}' | '\u{ffa0}');
    // The last selector, FE0F, is left alone: it belongs to ordinary emoji.
    let is_selector =
        matches!(character, '\u{180b}'..='\u{180f}' | '\u{fe00}'..='\u{fe0e}' | '\u{e0000}'..='\u{e0fff}');
    let category = get_general_category(character);
    character != ' '
        && (is_filler
            || is_selector
            || matches!(category, Control | Format | LineSeparator | ParagraphSeparator | SpaceSeparator))
}

/// Spells out hidden characters as JSON does, so that JSON stays valid and means the same.
pub fn visible(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if is_hidden(character) {
            character.encode_utf16(&mut [0; 2]).iter().for_each(|unit| _ = write!(shown, "\\u{unit:04x}"));
        } else {
            shown.push(character);
        }
    }
    shown
}

/// One line. Slack makes its mentions and links of angle brackets.
pub fn for_slack(text: &str) -> String {
    visible(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
