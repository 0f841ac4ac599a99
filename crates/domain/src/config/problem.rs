/// Something wrong in the configuration, and what to do about it.
#[derive(Debug, Clone)]
pub struct Problem {
    /// The keys that lead to it. The last may be a string in an array.
    pub path: Vec<String>,
    pub message: String,
    pub fix: String,
}

impl Problem {
    pub fn new(path: &[&str], message: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { path: path.iter().map(|&key| key.to_owned()).collect(), message: message.into(), fix: fix.into() }
    }

    /// The value of a key that must name an environment variable.
    pub(super) fn require_variable(section: [&str; 2], key: &str, value: Option<String>) -> Result<String, Self> {
        let [kind, name] = section;
        let example = format!("{name}_{}", key.trim_end_matches("_env")).to_uppercase().replace(['.', '-'], "_");
        let fix = format!("write {key} = {example:?}, and put the value in that environment variable");
        match value {
            Some(text) if !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') => Ok(text),
            Some(_) => Err(Self::new(&[kind, name, key], format!("{key} must be a variable's name"), fix)),
            None => Err(Self::new(&section, format!("this {} needs {key}", kind.trim_end_matches('s')), fix)),
        }
    }

    /// Refuses the first key that is set though it means nothing for this kind of section.
    pub(super) fn refuse_set(section: [&str; 2], kind: &str, keys: &[(&str, bool)]) -> Result<(), Self> {
        match keys.iter().find(|(_, is_set)| *is_set) {
            Some((key, _)) => {
                Err(Self::new(&[section[0], section[1], key], format!("{key} doesn't apply to {kind}"), "remove it"))
            }
            None => Ok(()),
        }
    }

    /// The same, where the kind takes its `own` keys.
    pub(super) fn refuse_all_but(
        section: [&str; 2],
        kind: &str,
        keys: &[(&str, bool)],
        own: &[&str],
    ) -> Result<(), Self> {
        Self::refuse_set(section, kind, &keys.iter().copied().filter(|(key, _)| !own.contains(key)).collect::<Vec<_>>())
    }
}

/// "did you mean ...?", if one of the candidates is close.
pub fn suggestion(wrong: &str, candidates: impl IntoIterator<Item = impl AsRef<str>>) -> Option<String> {
    let likeness =
        |candidate: &str| strsim::normalized_damerau_levenshtein(&wrong.to_lowercase(), &candidate.to_lowercase());
    let scored = candidates.into_iter().map(|candidate| (likeness(candidate.as_ref()), candidate));
    let (score, best) = scored.max_by(|a, b| a.0.total_cmp(&b.0))?;
    (score >= 0.6).then(|| format!("did you mean {:?}?", best.as_ref()))
}
