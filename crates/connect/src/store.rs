//! The same address for sqlx, which can do less.

use sqlx::postgres::{PgConnectOptions, PgSslMode};
use tokio_postgres::Config;
use tokio_postgres::config::{ChannelBinding, SslNegotiation};

use crate::address::Wanted;
use crate::keywords::setting;
use crate::tls::Mode;
use crate::{Address, UrlError, identifier};

impl Address {
    pub fn sqlx_options(&self) -> Result<PgConnectOptions, UrlError> {
        let (config, usual) = (&self.config, Config::new());
        let beyond_sqlx = [
            ("several hosts", self.hosts.len() > 1),
            ("channel_binding=require", config.get_channel_binding() == ChannelBinding::Require),
            ("sslnegotiation=direct", config.get_ssl_negotiation() == SslNegotiation::Direct),
            ("a target_session_attrs that only reads", matches!(self.wanted, Wanted::ReadOnly | Wanted::Standby)),
            ("keepalives_idle", config.get_keepalives_idle() != usual.get_keepalives_idle()),
            ("keepalives_interval", config.get_keepalives_interval().is_some()),
            ("keepalives_count", config.get_keepalives_retries().is_some()),
            ("tcp_user_timeout", config.get_tcp_user_timeout().is_some()),
        ];
        if let Some((what, _)) = beyond_sqlx.into_iter().find(|(_, is_asked)| *is_asked) {
            return Err(UrlError(format!("the gate's own database can't be reached with {what}; remove that")));
        }

        // A stock PgBouncer refuses extra_float_digits, and the store has no floats.
        let mut options = PgConnectOptions::new_without_pgpass().extra_float_digits(None);
        let host = &self.hosts[0];
        options = if host.is_socket() { options.socket(&host.name) } else { options.host(&host.name) }.port(host.port);
        options = host.ip.into_iter().fold(options, PgConnectOptions::hostaddr);
        options = config.get_user().into_iter().fold(options, PgConnectOptions::username);
        options = self.password(host).as_deref().into_iter().fold(options, PgConnectOptions::password);
        options = config.get_dbname().into_iter().fold(options, PgConnectOptions::database);
        options = config.get_application_name().into_iter().fold(options, PgConnectOptions::application_name);
        options = self.tls.root.iter().fold(options, PgConnectOptions::ssl_root_cert);
        if let Some((certificate, key)) = &self.tls.client {
            options = options.ssl_client_cert(certificate).ssl_client_key(key);
        }
        let mode = match self.tls.mode {
            _ if host.is_socket() => PgSslMode::Disable,
            Mode::Disable => PgSslMode::Disable,
            Mode::Allow | Mode::Prefer => PgSslMode::Prefer,
            Mode::Require => PgSslMode::Require,
            Mode::VerifyCa => PgSslMode::VerifyCa,
            Mode::VerifyFull => PgSslMode::VerifyFull,
        };
        // One by one, since even an empty list would send the parameter, which a pooler refuses.
        Ok(self.options()?.into_iter().fold(options.ssl_mode(mode), |options, setting| options.options([setting])))
    }

    /// sqlx takes `options` only as names and values.
    fn options(&self) -> Result<Vec<(String, String)>, UrlError> {
        let schema = self.schema.as_deref().filter(|schema| *schema != "public");
        let path = schema.map(|schema| setting("search_path", &format!(r#"{},"$user",public"#, identifier(schema))));
        let all = [self.config.get_options().unwrap_or_default(), &path.unwrap_or_default()].join(" ");
        let (mut words, mut word, mut characters) = (Vec::new(), String::new(), all.chars().chain([' ']));
        while let Some(character) = characters.next() {
            match character {
                '\\' => word.extend(characters.next()),
                ' ' => words.push(std::mem::take(&mut word)),
                _ => word.push(character),
            }
        }
        let pair = |word: &String| {
            let (name, value) = word.strip_prefix("--").or(word.strip_prefix("-c")).unwrap_or(word).split_once('=')?;
            Some((name.replace('-', "_"), value.to_owned()))
        };
        let pairs: Option<_> = words.iter().filter(|word| !["", "-c"].contains(&word.as_str())).map(pair).collect();
        pairs.ok_or_else(|| UrlError("for the gate's own database, options takes only -c name=value".into()))
    }
}
