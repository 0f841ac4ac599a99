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

    /// Refuses the first key that is set though it means nothing for this kind of provider.
    pub(super) fn refuse_set(section: [&str; 2], kind: &str, keys: &[(&str, bool)]) -> Result<(), Self> {
        match keys.iter().find(|(_, is_set)| *is_set) {
            Some((key, _)) => {
                Err(Self::new(&[section[0], section[1], key], format!("{key} doesn't apply to {kind}"), "remove it"))
            }
            None => Ok(()),
        }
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
