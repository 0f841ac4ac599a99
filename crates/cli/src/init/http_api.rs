//! A tool for each chosen operation of an OpenAPI document.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use countersign_domain::config::{Auth, HttpPreview};
use countersign_providers::{OperationSurvey, survey_api};
use heck::ToSnakeCase;
use toml::{Table, Value};

use super::draft::{Draft, Section, key};

/// Models choose badly among more, and OpenAI's API takes no more.
const MANY_TOOLS: usize = 128;

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// Gate the HTTP API that this OpenAPI document describes, instead of a database
    #[arg(long, value_name = "FILE", group = "remote", conflicts_with_all = ["sql", "command", "tables", "tenant_column"])]
    pub openapi: Option<PathBuf>,
    /// That API's base URL [default: the document's first server]
    #[arg(long, value_name = "URL", requires = "openapi")]
    api_url: Option<String>,
    /// Only the operations with these tags, with commas between
    #[arg(long, alias = "tag", value_delimiter = ',', requires = "openapi")]
    tags: Vec<String>,
    /// Only the operations at or under these paths, with commas between
    #[arg(long, alias = "path", value_delimiter = ',', requires = "openapi")]
    paths: Vec<String>,
}

impl Args {
    fn chooses(&self, path: &str, tags: &[&str]) -> bool {
        let is_under =
            |chosen: &String| format!("{path}/").starts_with(&format!("/{}/", chosen.trim().trim_matches('/')));
        let has_tag = |chosen: &String| tags.iter().any(|tag| tag.eq_ignore_ascii_case(chosen.trim()));
        (self.paths.is_empty() || self.paths.iter().any(is_under))
            && (self.tags.is_empty() || self.tags.iter().any(has_tag))
    }
}

/// Also gives the API's URL, if that is known.
pub fn draft(
    provider: &str,
    tenant: &str,
    url_env: &str,
    file: &Path,
    args: &super::Args,
) -> Result<(Draft, Option<String>)> {
    let survey =
        survey_api(file, |path, tags| args.api.chooses(path, tags)).map_err(|error| anyhow::anyhow!(error.message))?;
    let tags = Vec::from_iter(survey.tags).join(", ");
    let tags = if tags.is_empty() { "It has no tags.".into() } else { format!("Its tags are: {tags:.2000}") };
    ensure!(
        !survey.operations.is_empty(),
        "no operation of {} was chosen. {}",
        file.display(),
        crate::render::visible(&tags)
    );

    let url = args.api.api_url.clone().or(survey.url);
    let token_env = args.token_env.clone().or_else(|| survey.auth.as_ref().map(|_| url_env.replace("_URL", "_TOKEN")));
    let auth = survey.auth.filter(|auth| *auth != Auth::Bearer).map(Value::try_from).transpose()?;
    let mut keys = vec![key("kind", "http"), key("url_env", url_env)];
    keys.extend(token_env.as_deref().map(|name| key("token_env", name)));
    keys.extend(auth.map(|auth| key("auth", auth)));
    keys.extend(survey.idempotency_header.as_deref().map(|name| key("idempotency_header", name)));
    keys.push(key("openapi", as_seen_from(&args.config, file)?));

    let count = survey.operations.len();
    let notes = [
        Some("Every GET is a read. Check them: a read runs without approval.".into()),
        url.is_none().then(|| format!("The document names no server, so set {url_env} to the API's base URL.")),
        token_env.map(|name| format!("The API's credential goes in {name}.")),
        survey.idempotency_header.map(|name| {
            format!(
                "A write in doubt is sent again with its {name}. Remove idempotency_header unless the API honours it."
            )
        }),
        (count > MANY_TOOLS)
            .then(|| format!("{count} tools are too many for a model. Choose with --tags or --paths. {tags}")),
    ];
    let mut draft = Draft { notes: notes.into_iter().flatten().collect(), ..Draft::new(tenant, provider, keys) };
    for operation in survey.operations {
        draft.add(tool(provider, tenant, operation));
    }
    Ok((draft, url))
}

fn tool(provider: &str, tenant: &str, operation: OperationSurvey) -> Section {
    let OperationSurvey { id, method, path, summary, tier, preview, misfit } = operation;
    let endpoint = format!("{method} {path}");
    let mut keys = vec![key("tier", tier.to_string()), key("tenant", tenant)];
    match &id {
        Some(id) => keys.push(key("operation_id", &**id)),
        None => keys.extend([key("method", method), key("path", path)]),
    }
    if let Some(HttpPreview { operation_id, path, at, .. }) = preview {
        let given = [("operation_id", operation_id), ("path", path), ("at", Some(at).filter(|at| !at.is_empty()))];
        keys.push(key(
            "preview",
            given.into_iter().filter_map(|(name, value)| Some(key(name, value?))).collect::<Table>(),
        ));
    }
    let name = format!("{provider}.{}", id.as_ref().unwrap_or(&endpoint).to_snake_case());
    let summary = summary.lines().map(str::trim).find(|line| !line.is_empty());
    let comment = summary.map_or(endpoint.clone(), |summary| format!("{endpoint}: {summary:.100}"));
    Section { name, comments: vec![comment], keys, misfit }
}

/// Relative if it is in or under the configuration's folder, so that the two can move together.
fn as_seen_from(config: &Path, file: &Path) -> Result<String> {
    let (config, file) = (std::path::absolute(config)?, std::path::absolute(file)?);
    let relative = config.parent().and_then(|folder| file.strip_prefix(folder).ok());
    Ok(relative.unwrap_or(&file).to_str().context("the document's path is not UTF-8")?.into())
}
