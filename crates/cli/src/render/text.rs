pub use countersign_domain::text::visible;
use serde::Serialize;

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
