//! Which of a database's tables are offered, and as whose.

use anyhow::{Context, Result, anyhow};
use countersign_domain::config::suggestion;
use countersign_providers::{Survey, TableSurvey};
use toml::Table;

use super::draft::{Draft, key};
use super::offer::{Offer, plain};
use super::platform::foreign_name;
use super::secrets::looks_secret;
use super::{Args, DEFAULT_TENANT, sql_tools, table_tools};

struct Database<'a> {
    tables: &'a [TableSurvey],
    args: &'a Args,
}

pub async fn draft(provider: &str, url_env: &str, url: &str, args: &Args) -> Result<Draft> {
    let survey = Survey::of(&url.parse().context("the database URL can't be used")?).await;
    let survey = survey.map_err(|error| anyhow!(error.message))?;
    let database = Database { tables: &survey.tables, args };
    let chosen = database.chosen()?;
    let mut provider_keys = vec![key("kind", "postgres"), key("url_env", url_env)];
    provider_keys.extend(Some(policy_settings(&chosen)).filter(|all| !all.is_empty()).map(|all| key("settings", all)));
    let mut draft = Draft::new(DEFAULT_TENANT, provider, provider_keys);

    let mut foreign: Vec<_> =
        database.tables.iter().filter(|_| args.tables.is_empty()).filter_map(foreign_name).collect();
    foreign.dedup();
    if !foreign.is_empty() {
        let names = foreign.join(", ");
        draft.notes.push(format!(
            "Left out, as a platform's or a migration tool's: {names}. Name a table in --tables to have it."
        ));
    }

    let own = database.tables.iter().filter(|table| foreign_name(table).is_none());
    let tenanted = own.chain(chosen.iter().copied()).find_map(|table| Some((table, database.tenant_column(table)?)));
    if let (Some(column), None) = (&args.tenant_column, tenanted) {
        return Err(anyhow!("no table has a column {column:?}"));
    }
    if let Some(tenant) = &args.tenant {
        draft.tenant.clone_from(tenant);
    } else if let Some(tenant) = database.first_tenant(&survey, &chosen).await {
        draft.notes.push(format!(
            "The tenant {tenant:?} is the first in the data. To work as another, run init with --tenant."
        ));
        draft.tenant = tenant;
    }

    let offer = |table| Offer { table, tenant_column: database.tenant_column(table), tables: database.tables };
    let mut offers = Vec::new();
    for table in chosen {
        if table.key.iter().any(|column| looks_secret(column)) {
            draft
                .notes
                .push(format!("{} is left out: its key looks like a secret, and a tool would show it.", table.sql));
        } else if args.tables.is_empty() && tenanted.is_some() && database.tenant_column(table).is_none() {
            draft.notes.push(format!(
                "{} is left out: it has no tenant column. Name it in --tables to give it to one tenant.",
                table.sql
            ));
        } else {
            offers.push(offer(table));
        }
    }
    if args.sql {
        let views = database
            .tables
            .iter()
            .filter(|table| table.is_view && args.tables.is_empty() && foreign_name(table).is_none());
        sql_tools::add(&mut draft, &offers, &views.map(offer).collect::<Vec<_>>());
    } else {
        offers.iter().for_each(|offer| table_tools::add(&mut draft, offer));
    }
    Ok(draft)
}

impl Database<'_> {
    /// A view may show what its tables' tools would hide, so it has to be asked for.
    fn chosen(&self) -> Result<Vec<&TableSurvey>> {
        let find = |name: &str| {
            let by = |form: fn(&str) -> String| {
                self.tables.iter().find(|table| [&table.sql, &table.name].map(|own| form(own)).contains(&form(name)))
            };
            by(str::to_owned).or_else(|| by(|name| name.to_lowercase().replace('"', ""))).with_context(|| {
                let hint = suggestion(name, self.tables.iter().map(|table| &table.name));
                format!(
                    "the database has no table {name:?}{}",
                    hint.map(|hint| format!("; {hint}")).unwrap_or_default()
                )
            })
        };
        let mut chosen = Vec::<&TableSurvey>::new();
        for name in self.args.tables.iter().map(|name| name.trim()).filter(|name| !name.is_empty()) {
            let table = find(name)?;
            if !chosen.iter().any(|other| other.sql == table.sql) {
                chosen.push(table);
            }
        }
        Ok(if self.args.tables.is_empty() {
            self.tables.iter().filter(|table| !table.is_view && foreign_name(table).is_none()).collect()
        } else {
            chosen
        })
    }

    fn tenant_column<'t>(&self, table: &'t TableSurvey) -> Option<&'t str> {
        let is_it = |name: &&str| match &self.args.tenant_column {
            Some(given) => name == given,
            None => ["tenantid", "tenant"].contains(&&*plain(name)),
        };
        table.columns.iter().map(|column| column.name.as_str()).find(is_it)
    }

    async fn first_tenant(&self, survey: &Survey, tables: &[&TableSurvey]) -> Option<String> {
        for (table, column) in tables.iter().filter_map(|table| Some((table, self.tenant_column(table)?))) {
            if let Some(tenant) = survey.any_value(table, column).await {
                return Some(tenant);
            }
        }
        None
    }
}

/// The settings that policies read, where the name tells what belongs there.
fn policy_settings(tables: &[&TableSurvey]) -> Table {
    let known = tables.iter().flat_map(|table| &table.policy_settings).filter_map(|name| {
        let last = plain(name.rsplit('.').next()?);
        let meanings =
            [("tenant", "{tenant}"), ("org", "{organization}"), ("organization", "{organization}"), ("user", "{user}")];
        let (_, placeholder) = meanings
            .into_iter()
            .find(|(word, _)| last.trim_start_matches("current").trim_end_matches("id") == *word)?;
        Some(key(name, placeholder))
    });
    known.collect()
}
