//! A connection string as libpq's keywords and their values.
//!
//! It is no URL by the standard: it may list several hosts or none, and `+` is not a space.

use std::collections::BTreeMap;

use percent_encoding::percent_decode_str;

use crate::UrlError;

/// Each keyword that has a variable to fall back on.
const VARIABLES: [(&str, &str); 18] = [
    ("host", "PGHOST"),
    ("hostaddr", "PGHOSTADDR"),
    ("port", "PGPORT"),
    ("dbname", "PGDATABASE"),
    ("user", "PGUSER"),
    ("password", "PGPASSWORD"),
    ("passfile", "PGPASSFILE"),
    ("options", "PGOPTIONS"),
    ("application_name", "PGAPPNAME"),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("sslmode", "PGSSLMODE"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslcert", "PGSSLCERT"),
    ("sslkey", "PGSSLKEY"),
    ("sslnegotiation", "PGSSLNEGOTIATION"),
    ("channel_binding", "PGCHANNELBINDING"),
    ("target_session_attrs", "PGTARGETSESSIONATTRS"),
    ("load_balance_hosts", "PGLOADBALANCEHOSTS"),
];

/// Whatever is not taken from here is refused.
#[derive(Debug, Default)]
pub struct Keywords(BTreeMap<String, String>);

impl Keywords {
    pub fn parse(text: &str, variable: impl Fn(&str) -> Option<String>) -> Result<Self, UrlError> {
        let mut keywords = Self::default();
        let is_scheme = |scheme: &str| scheme.chars().all(|c| c.is_ascii_alphanumeric() || c == '+');
        match text.trim().split_once("://") {
            Some((scheme, rest)) if is_scheme(scheme) => keywords.read_url(rest)?,
            _ => keywords.read_pairs(text.trim())?,
        }
        for (keyword, name) in VARIABLES {
            if let Some(value) = variable(name) {
                keywords.0.entry(keyword.into()).or_insert(value);
            }
        }
        Ok(keywords)
    }

    /// Without its scheme.
    fn read_url(&mut self, url: &str) -> Result<(), UrlError> {
        // A password may have a bare ? or @ in it, though not a / or both.
        let before = |mark: char, start: usize| &url[..url[start..].find(mark).map_or(url.len(), |at| start + at)];
        let at = before('/', 0).find('@').and_then(|first| before('?', first).split('/').next()?.rfind('@'));
        let (credentials, url) = at.map_or(("", url), |at| (&url[..at], &url[at + 1..]));
        let (url, query) = url.split_once('?').unwrap_or((url, ""));
        let (hosts, database) = url.split_once('/').unwrap_or((url, ""));
        let (user, password) = credentials.split_once(':').unwrap_or((credentials, ""));
        let (hosts, ports): (Vec<_>, Vec<_>) = hosts.split(',').map(host_and_port).unzip();
        let (hosts, ports) = (hosts.join(","), ports.join(","));
        let parts = [("user", user), ("password", password), ("host", &hosts), ("port", &ports), ("dbname", database)];
        for (keyword, value) in parts.into_iter().filter(|(_, value)| !value.is_empty()) {
            self.set(keyword, decoded(value)?);
        }
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            let (keyword, value) = pair.split_once('=').ok_or_else(|| malformed("a parameter has no value"))?;
            // URL builders write the space after -c as a plus.
            let value =
                if keyword == "options" { value.replace("-c+", "-c ").replace("+-", " -") } else { value.into() };
            self.set(&decoded(keyword)?, decoded(&value)?);
        }
        Ok(())
    }

    /// `host=localhost password='a b'`
    fn read_pairs(&mut self, mut text: &str) -> Result<(), UrlError> {
        loop {
            let (keyword, rest) = text.split_once('=').ok_or_else(|| malformed("it has no postgres:// in front"))?;
            let rest = rest.trim_start();
            let (is_quoted, mut value) = (rest.starts_with('\''), String::new());
            let mut characters = rest[is_quoted.into()..].chars();
            loop {
                match characters.next() {
                    None if is_quoted => return Err(malformed("a quote is not closed")),
                    Some('\'') if is_quoted => break,
                    Some('\\') => value.extend(characters.next()),
                    Some(character) if is_quoted || !character.is_whitespace() => value.push(character),
                    _ => break,
                }
            }
            self.set(keyword.trim(), value);
            text = characters.as_str().trim_start();
            if text.is_empty() {
                return Ok(());
            }
        }
    }

    /// Takes other drivers' spellings too.
    fn set(&mut self, keyword: &str, value: String) {
        let (keyword, value) = match keyword {
            "ssl-mode" => ("sslmode", value),
            "ssl-root-cert" | "ssl-ca" => ("sslrootcert", value),
            "ssl-cert" => ("sslcert", value),
            "ssl-key" => ("sslkey", value),
            "statement-cache-capacity" => ("statement_cache_size", value),
            "ssl" if value == "true" => ("sslmode", "require".into()),
            "options" => ("options", self.take("options").into_iter().chain([value]).collect::<Vec<_>>().join(" ")),
            _ => match keyword.strip_prefix("options[").and_then(|rest| rest.strip_suffix(']')) {
                Some(name) => return self.set("options", setting(name, &value)),
                None => (keyword, value),
            },
        };
        self.0.insert(keyword.into(), value);
    }

    pub fn take(&mut self, keyword: &str) -> Option<String> {
        self.0.remove(keyword).filter(|value| !value.is_empty())
    }

    pub fn list(&mut self, keyword: &str) -> Vec<String> {
        self.take(keyword).iter().flat_map(|list| list.split(',')).map(Into::into).collect()
    }

    pub fn number(&mut self, keyword: &str) -> Result<Option<u32>, UrlError> {
        let number = self.take(keyword).map(|text| text.trim().parse()).transpose();
        number.map_err(|_| UrlError(format!("{keyword} must be a whole number")))
    }

    pub fn choice<T: Copy>(&mut self, keyword: &str, choices: &[(&str, T)]) -> Result<Option<T>, UrlError> {
        let Some(given) = self.take(keyword) else { return Ok(None) };
        let chosen = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(&given));
        chosen.map(|(_, choice)| Some(*choice)).ok_or_else(|| {
            let names: Vec<_> = choices.iter().map(|(name, _)| *name).collect();
            UrlError(format!("{keyword} is supported only as one of: {}", names.join(", ")))
        })
    }

    pub fn refuse_the_rest(self) -> Result<(), UrlError> {
        match self.0.into_keys().next() {
            None => Ok(()),
            Some(keyword) if keyword.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c)) => {
                Err(UrlError(format!("the parameter {keyword} is not supported; remove it")))
            }
            Some(_) => Err(malformed("a parameter has no proper name")),
        }
    }
}

/// One setting, as `options` takes it.
pub fn setting(name: &str, value: &str) -> String {
    format!("-c {name}={}", value.replace('\\', "\\\\").replace(' ', "\\ "))
}

fn host_and_port(text: &str) -> (&str, &str) {
    match text.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
        Some((address, rest)) => (address, rest.trim_start_matches(':')),
        None => text.split_once(':').unwrap_or((text, "")),
    }
}

fn decoded(text: &str) -> Result<String, UrlError> {
    percent_decode_str(text).decode_utf8().map(Into::into).map_err(|_| malformed("a %-escape is not UTF-8"))
}

pub fn malformed(problem: &str) -> UrlError {
    UrlError(format!("{problem} (a password's /, ? and % must be %-escaped)"))
}

#[cfg(test)]
mod tests {
    use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn read(text: &str) -> String {
        let Keywords(all) = Keywords::parse(text, |name| (name == "PGUSER").then(|| "me".into())).unwrap();
        all.iter().map(|(keyword, value)| format!("{keyword}={value}")).collect::<Vec<_>>().join("|")
    }

    #[test]
    fn strings_are_read_as_libpq_reads_them() {
        assert_eq!(read("postgresql://u:p%40+@a:1,[::1],b:3/d"), "dbname=d|host=a,::1,b|password=p@+|port=1,,3|user=u");
        assert_eq!(read("postgres://u@/d?host=/run/pg&ssl=true"), "dbname=d|host=/run/pg|sslmode=require|user=u");
        assert_eq!(read("postgres://%2Frun%2Fpg\n"), "host=/run/pg|user=me");
        assert_eq!(read(r"host = h password='a \'b' port=1"), "host=h|password=a 'b|port=1|user=me");
        assert_eq!(read("postgres://?options=-c+a%3D1&options[b]=x%20y"), r"options=-c a=1 -c b=x\ y|user=me");
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn any_escaped_password_survives_and_no_text_panics(text in r#"(.|[/:@?&=,'\\\[\]% ]){1,30}"#) {
            let url = format!("postgres://u:{}@h/d", utf8_percent_encode(&text, NON_ALPHANUMERIC));
            prop_assert_eq!(Keywords::parse(&url, |_| None).unwrap().take("password"), Some(text.clone()));
            _ = (Keywords::parse(&text, |_| None), Keywords::parse(&format!("postgres://{text}"), |_| None));
        }
    }
}
