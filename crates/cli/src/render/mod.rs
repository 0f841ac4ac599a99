//! What the terminal shows. All outside text passes through [`visible`] first.

mod action;
mod change;
mod summary;
mod text;

use std::fmt::Display;

pub use action::{action, batch, outcome};
use anstream::eprintln;
pub use summary::{event, found, history, page, policy_history};
pub use text::{json, json_line, shell_word, visible};

pub mod style {
    use anstyle::{AnsiColor, Style};

    pub const BOLD: Style = Style::new().bold();
    pub const DIM: Style = Style::new().dimmed();
    pub const RED: Style = AnsiColor::Red.on_default();
    pub const GREEN: Style = AnsiColor::Green.on_default();
    pub const YELLOW: Style = AnsiColor::Yellow.on_default();
}

pub fn lines<T>(items: &[T], if_none: &str, line: impl Fn(&T) -> String) -> String {
    if items.is_empty() { if_none.into() } else { items.iter().map(line).collect::<Vec<_>>().join("\n") }
}

fn aside(label: &str, style: anstyle::Style, message: impl Display) {
    eprintln!("{style}{label}:{style:#} {}", message.to_string().lines().map(visible).collect::<Vec<_>>().join("\n"));
}

pub fn note(message: impl Display) {
    aside("note", style::DIM, message);
}

pub fn warning(message: impl Display) {
    aside("warning", style::YELLOW, message);
}

pub fn error(error: &anyhow::Error) {
    // Some libraries' errors already end with their source's words.
    let causes = error.chain().map(ToString::to_string);
    let message = causes.reduce(|said, cause| if said.ends_with(&cause) { said } else { format!("{said}: {cause}") });
    aside("error", style::RED.bold(), message.unwrap_or_default());
}
