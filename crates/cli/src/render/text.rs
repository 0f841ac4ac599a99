use std::fmt::Write;

use serde::Serialize;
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

/// One word of a command that a person may paste.
pub fn shell_word(text: &str) -> String {
    let is_plain = !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-./:@".contains(c));
    if is_plain { text.into() } else { format!("'{}'", visible(text).replace('\'', r"'\''")) }
}

pub fn json_line(value: &impl Serialize) -> String {
    visible(&serde_json::to_string(value).unwrap_or_default())
}

pub fn json(value: &impl Serialize) -> String {
    serde_json::to_string_pretty(value).unwrap_or_default().lines().map(visible).collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hidden_characters_are_spelled_out_and_json_keeps_its_meaning() {
        let hostile = "a\u{1b}[2J\u{9b}\u{202e}\u{200b}\u{e0041}\n🦀é";
        assert_eq!(visible(hostile), r"a\u001b[2J\u009b\u202e\u200b\udb40\udc41\u000a🦀é");
        assert_eq!(serde_json::from_str::<[String; 1]>(&json(&[hostile])).unwrap(), [hostile]);
    }
}
