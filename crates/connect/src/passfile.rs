//! `~/.pgpass`: lines of `host:port:database:user:password`.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

/// Like libpq, it passes over a file that others can read.
pub fn password(file: &Path, wanted: [&str; 4]) -> Option<String> {
    const GROUP_AND_OTHERS: u32 = 0o077;
    file.metadata().ok().filter(|file| file.permissions().mode() & GROUP_AND_OTHERS == 0)?;
    let text = std::fs::read_to_string(file).ok()?;
    let mut entries = text.lines().filter(|line| !line.starts_with('#')).map(fields);
    let entry =
        entries.find(|entry| entry.iter().zip(wanted).all(|(field, wanted)| field == "*" || field == wanted))?;
    entry.into_iter().nth(wanted.len())
}

fn fields(line: &str) -> Vec<String> {
    let (mut fields, mut field, mut characters) = (Vec::new(), String::new(), line.chars());
    while let Some(character) = characters.next() {
        match character {
            '\\' => field.extend(characters.next()),
            ':' => fields.push(std::mem::take(&mut field)),
            _ => field.push(character),
        }
    }
    fields.push(field);
    fields
}
