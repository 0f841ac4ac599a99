//! A path with `{parameters}`, which no argument can lead out of.

use std::fmt;

use countersign_types::json::pointer_to;
use countersign_types::{Code, Result};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

const ALL_BUT_UNRESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

#[derive(Debug, Clone, PartialEq)]
pub struct Template(String);

impl Template {
    pub fn new(path: &str) -> Result<Self, String> {
        let template = Self(path.into());
        let is_plain =
            |text: &str| text.chars().all(|c| c.is_ascii_alphanumeric() || "/-._~!$&'()*+,;=:@%".contains(c));
        if !path.starts_with('/') {
            Err(format!("the path {path:?} doesn't begin with a slash"))
        } else if !template.parts().all(|(text, _)| is_plain(text)) || path.split('/').any(is_dot_segment) {
            Err(format!("{path:?} is not a plain path, such as /contacts/{{id}}"))
        } else {
            Ok(template)
        }
    }

    /// Each stretch of fixed text, with the parameter after it.
    fn parts(&self) -> impl Iterator<Item = (&str, Option<&str>)> {
        self.0.split_inclusive('}').map(|part| match part.strip_suffix('}').and_then(|part| part.split_once('{')) {
            Some((text, name)) => (text, Some(name)),
            None => (part, None),
        })
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.parts().filter_map(|(_, name)| name)
    }

    /// The same for paths that differ only in their parameters' names, or in a last slash.
    pub fn shape(&self) -> String {
        let parts = self.parts().flat_map(|(text, name)| [text, name.map_or("", |_| "{}")]);
        parts.collect::<String>().trim_end_matches('/').into()
    }

    pub fn ends_with_parameter(&self) -> bool {
        self.shape().rsplit('/').next().is_some_and(|last| last.starts_with("{}") && !last.contains(':'))
    }

    /// What the path is about: `contacts` in `/v1/contacts/{id}`.
    pub fn noun(&self) -> &str {
        self.0.rsplit('/').find(|segment| !segment.is_empty() && !segment.contains('{')).unwrap_or("/")
    }

    /// Whether some arguments to this path spell `other`, which a router would then prefer.
    pub fn may_spell(&self, other: &Self) -> bool {
        let pairs = || self.0.split('/').zip(other.0.split('/'));
        pairs().all(|(own, its)| own == its || is_parameter(own))
            && pairs().any(|(own, its)| is_parameter(own) && !its.contains('{'))
            && self.depth() == other.depth()
    }

    pub fn depth(&self) -> usize {
        self.0.matches('/').count()
    }

    pub fn matches(&self, path: &str) -> bool {
        self.0.split('/').zip(path.split('/')).all(|(own, its)| own.contains('{') || own.eq_ignore_ascii_case(its))
    }

    /// A parameter that `is_bound` keeps its braces.
    pub fn fill(&self, arguments: &Value, is_bound: impl Fn(&str) -> bool) -> Result<String> {
        let mut path = String::new();
        for (text, name) in self.parts() {
            path.push_str(text);
            let Some(name) = name else { continue };
            let pointer = pointer_to("/path", name);
            if is_bound(&pointer) {
                path.extend(["{", name, "}"]);
                continue;
            }
            let text = argument(&arguments[name]).map_err(|why| Code::InvalidInput.error(why).at(&pointer))?;
            path.extend(utf8_percent_encode(&text, ALL_BUT_UNRESERVED));
        }
        Ok(path)
    }
}

impl fmt::Display for Template {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0)
    }
}

fn is_parameter(segment: &str) -> bool {
    segment.starts_with('{') && segment.ends_with('}')
}

fn is_dot_segment(segment: &str) -> bool {
    [".", ".."].contains(&&*segment.to_ascii_lowercase().replace("%2e", "."))
}

/// Proxies decode `%2F` before they route, so a slash is refused and not escaped.
pub fn argument(value: &Value) -> Result<String, &'static str> {
    let text = match value {
        Value::String(text) => text.clone(),
        Value::Number(_) | Value::Bool(_) => value.to_string(),
        _ => return Err("a part of the path must be text or a number"),
    };
    // Java's servers drop what follows a semicolon.
    let stem = text.split(';').next().unwrap_or_default().trim();
    if stem.is_empty() || is_dot_segment(stem) || text.contains(|c: char| c.is_control() || "/\\".contains(c)) {
        return Err("a part of the path can't be empty, \".\" or \"..\", or hold a slash or a control character");
    }
    Ok(text)
}

#[cfg(test)]
mod tests {
    use percent_encoding::percent_decode_str;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;

    #[test]
    fn a_template_is_a_path_and_nothing_more() {
        for wrong in ["contacts", "/a?b={c}", "/a#b", "/a/../b", "/a/%2E%2e", "/a/{b", "/a b", "/a\\b"] {
            assert!(Template::new(wrong).is_err(), "{wrong}");
        }
        let [own, all, deeper] =
            ["/users/{id}", "/users/all", "/users/all/{x}"].map(|path| Template::new(path).unwrap());
        assert!(own.may_spell(&all) && !all.may_spell(&own) && !own.may_spell(&own) && !own.may_spell(&deeper));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn an_argument_is_refused_or_arrives_whole_in_its_own_segment(id in r"([./\\?#;@:{} \r\né]|%2e|%2f|a){0,4}") {
            let template = Template::new("/contacts/{id}/notes").unwrap();
            if let Ok(path) = template.fill(&json!({"id": id}), |_| false) {
                let url = url::Url::parse(&format!("https://api.example/v1{path}")).unwrap();
                let segments = url.path_segments().unwrap().map(|one| percent_decode_str(one).decode_utf8().unwrap());
                prop_assert_eq!(segments.collect::<Vec<_>>(), ["v1", "contacts", &id, "notes"]);
                prop_assert!(url.query().is_none() && url.fragment().is_none() && !id.contains('/'));
            }
        }
    }
}
