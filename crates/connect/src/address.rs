//! All that a connection string says.

use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use tokio_postgres::Config;
use tokio_postgres::config::{ChannelBinding, SslNegotiation};

use crate::UrlError;
use crate::keywords::{Keywords, malformed};
use crate::tls::Tls;

#[derive(Clone)]
pub struct Address {
    pub(crate) hosts: Vec<Host>,
    pub(crate) is_shuffled: bool,
    pub(crate) wanted: Wanted,
    pub(crate) tls: Tls,
    /// What is the same for every host.
    pub(crate) config: Config,
    passfile: Option<PathBuf>,
    pub(crate) may_prepare: bool,
    pub connection_limit: Option<u32>,
    pub pool_timeout: Option<Duration>,
    /// Prisma's. It goes in front of the search path.
    pub schema: Option<String>,
    /// What `PGTZ` and `PGDATESTYLE` set for psql.
    pub settings: Vec<(&'static str, String)>,
}

#[derive(Debug, Clone)]
pub(crate) struct Host {
    /// Or the folder of a socket.
    pub name: String,
    pub ip: Option<IpAddr>,
    pub port: u16,
}

/// `target_session_attrs`
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Wanted {
    Any,
    ReadWrite,
    ReadOnly,
    Primary,
    Standby,
    PreferStandby,
}

impl FromStr for Address {
    type Err = UrlError;

    /// What the text leaves out comes from libpq's variables and files.
    fn from_str(text: &str) -> Result<Self, UrlError> {
        let mut keywords = Keywords::parse(text, |name| std::env::var(name).ok())?;
        let home = std::env::home_dir();
        let attributes = [
            ("any", Wanted::Any),
            ("read-write", Wanted::ReadWrite),
            ("read-only", Wanted::ReadOnly),
            ("primary", Wanted::Primary),
            ("standby", Wanted::Standby),
            ("prefer-standby", Wanted::PreferStandby),
        ];
        let is_pooled = keywords.choice("pgbouncer", &[("true", true), ("false", false)])? == Some(true);
        let address = Self {
            hosts: hosts(&mut keywords)?,
            is_shuffled: keywords.choice("load_balance_hosts", &[("disable", false), ("random", true)])? == Some(true),
            wanted: keywords.choice("target_session_attrs", &attributes)?.unwrap_or(Wanted::Any),
            tls: Tls::take(&mut keywords, home.as_deref())?,
            config: config(&mut keywords)?,
            passfile: keywords.take("passfile").map(PathBuf::from).or_else(|| Some(home?.join(".pgpass"))),
            may_prepare: keywords.number("statement_cache_size")? != Some(0) && !is_pooled,
            connection_limit: keywords.number("connection_limit")?.filter(|limit| *limit > 0),
            pool_timeout: seconds(&mut keywords, "pool_timeout")?,
            schema: keywords.take("schema"),
            settings: [("TimeZone", "PGTZ"), ("DateStyle", "PGDATESTYLE")]
                .into_iter()
                .filter_map(|(name, variable)| {
                    Some((name, std::env::var(variable).ok().filter(|value| !["", "default"].contains(&&**value))?))
                })
                .collect(),
        };
        // These ask for what is done anyway.
        keywords.choice("gssencmode", &[("disable", ()), ("prefer", ())])?;
        keywords.choice("client_encoding", &[("utf8", ()), ("utf-8", ()), ("auto", ())])?;
        keywords.choice("sslsni", &[("1", ())])?;
        keywords.choice("sslcompression", &[("0", ())])?;
        keywords.choice("ssl_min_protocol_version", &[("TLSv1.2", ())])?;
        // Supabase's integrations tag their URLs with it. It asks for nothing.
        keywords.take("supa");
        keywords.refuse_the_rest().map(|()| address)
    }
}

impl Address {
    pub fn connect_timeout(&self) -> Option<Duration> {
        self.config.get_connect_timeout().copied()
    }

    pub(crate) fn user(&self) -> String {
        self.config.get_user().map(Into::into).or_else(|| std::env::var("USER").ok()).unwrap_or_default()
    }

    pub(crate) fn password(&self, host: &Host) -> Option<String> {
        if let Some(given) = self.config.get_password() {
            return String::from_utf8(given.into()).ok();
        }
        let (user, name) = (self.user(), if host.is_socket() { "localhost" } else { &host.name });
        let wanted = [name, &host.port.to_string(), self.config.get_dbname().unwrap_or(&user), &user];
        crate::passfile::password(self.passfile.as_ref()?, wanted)
    }
}

impl Host {
    pub fn is_socket(&self) -> bool {
        self.name.starts_with('/') && self.ip.is_none()
    }
}

fn hosts(keywords: &mut Keywords) -> Result<Vec<Host>, UrlError> {
    let (names, ips, ports) = (keywords.list("host"), keywords.list("hostaddr"), keywords.list("port"));
    let count = names.len().max(ips.len()).max(1);
    if ![0, 1, count].contains(&ports.len()) || [&names, &ips].iter().any(|list| ![0, count].contains(&list.len())) {
        return Err(UrlError("host, hostaddr and port list different numbers of servers".into()));
    }
    let host = |index: usize| {
        let given = |list: &[String]| list.get(index).or(list.first()).filter(|text| !text.is_empty()).cloned();
        let port = given(&ports).map_or(Ok(5432), |port| port.parse()).map_err(|_| malformed("a port is no number"))?;
        let ip = given(&ips).map(|ip| ip.parse()).transpose().map_err(|_| malformed("hostaddr is no IP address"))?;
        Ok(Host { name: given(&names).or_else(|| given(&ips)).unwrap_or_else(|| local_host(port)), ip, port })
    };
    (0..count).map(host).collect()
}

fn local_host(port: u16) -> String {
    let has_socket = |folder: &&str| Path::new(folder).join(format!(".s.PGSQL.{port}")).exists();
    ["/var/run/postgresql", "/private/tmp", "/tmp"].into_iter().find(has_socket).unwrap_or("localhost").into()
}

fn seconds(keywords: &mut Keywords, keyword: &str) -> Result<Option<Duration>, UrlError> {
    Ok(keywords.number(keyword)?.filter(|count| *count > 0).map(|count| Duration::from_secs(count.into())))
}

fn config(keywords: &mut Keywords) -> Result<Config, UrlError> {
    let mut config = Config::new();
    let fallback = keywords.take("fallback_application_name").unwrap_or_else(|| "countersign".into());
    config.application_name(keywords.take("application_name").unwrap_or(fallback));
    keywords.take("user").map(|user| config.user(user));
    keywords.take("password").map(|password| config.password(password));
    keywords.take("dbname").map(|name| config.dbname(name));
    keywords.take("options").map(|options| config.options(options));

    seconds(keywords, "connect_timeout")?.map(|time| config.connect_timeout(time));
    keywords.number("keepalives")?.map(|is_on| config.keepalives(is_on != 0));
    seconds(keywords, "keepalives_idle")?.map(|time| config.keepalives_idle(time));
    seconds(keywords, "keepalives_interval")?.map(|time| config.keepalives_interval(time));
    keywords.number("keepalives_count")?.map(|count| config.keepalives_retries(count));
    keywords.number("tcp_user_timeout")?.map(|time| config.tcp_user_timeout(Duration::from_millis(time.into())));

    let bindings = [
        ("disable", ChannelBinding::Disable),
        ("prefer", ChannelBinding::Prefer),
        ("require", ChannelBinding::Require),
    ];
    keywords.choice("channel_binding", &bindings)?.map(|binding| config.channel_binding(binding));
    let negotiations = [("postgres", SslNegotiation::Postgres), ("direct", SslNegotiation::Direct)];
    keywords.choice("sslnegotiation", &negotiations)?.map(|negotiation| config.ssl_negotiation(negotiation));
    Ok(config)
}
