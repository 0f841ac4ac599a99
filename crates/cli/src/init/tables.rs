//! Four tools for each table.

use anyhow::{Context, Result, anyhow};
use countersign_domain::config::suggestion;
use countersign_providers::{ColumnSurvey, Survey, TableSurvey};
use toml::{Table, Value};

use super::draft::{Draft, DraftTool, key};
use super::platform::foreign_name;
use super::secrets::looks_secret;
use super::{Args, DEFAULT_TENANT};

/// Best first.
const LABELS: [&str; 9] =
    ["name", "displayname", "fullname", "username", "email", "lastname", "title", "subject", "label"];
const MAX_RECORDS: i64 = 100;

/// `TenantId` and `tenant_id` are one name.
fn plain(name: &str) -> String {
    name.to_lowercase().replace(['_', ' ', '"'], "")
}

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
    let mut draft = Draft {
        tenant: DEFAULT_TENANT.into(),
        provider: provider.into(),
        provider_keys,
        notes: Vec::new(),
        tools: Vec::new(),
    };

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
            database.tools(table, &draft.tenant).into_iter().for_each(|tool| draft.add(tool));
        }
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

    fn tools(&self, table: &TableSurvey, tenant: &str) -> Vec<DraftTool> {
        let tenant_column = self.tenant_column(table);
        let own = table.columns.iter().filter(|column| column.is_readable && Some(&*column.name) != tenant_column);
        let (secret, shown): (Vec<_>, Vec<_>) = own.partition(|column| looks_secret(&column.name));
        let (embeddings, shown): (Vec<_>, Vec<_>) = shown.into_iter().partition(|column| column.is_embedding);
        let needed = embeddings.iter().copied().filter(|column| column.needs_value);
        let settable = || shown.iter().copied().filter(|column| !column.is_set_by_database);
        // A trigger on updates alone leaves an insert to set the column, which it must if there is no default.
        let insertable =
            settable().filter(|column| column.owning_trigger.is_none() || column.needs_value).chain(needed);
        let updatable =
            settable().filter(|column| column.owning_trigger.is_none() && !table.key.contains(&column.name));
        let operations = [
            ("select", "read", shown.clone()),
            ("insert", "write", insertable.collect()),
            ("update", "write", updatable.collect()),
            ("delete", "danger", shown.clone()),
        ];
        let mut others = self.tables.iter().filter(|other| other.sql != table.sql && foreign_name(other).is_none());
        let has_namesake = others.any(|other| other.name == table.name);
        let prefix = if has_namesake { table.sql.replace('"', "") } else { table.name.clone() };
        let names = |columns: &[&ColumnSurvey]| columns.iter().map(|column| column.name.clone()).collect::<Vec<_>>();

        let wanted = operations
            .into_iter()
            .filter(|(_, tier, columns)| !columns.is_empty() && (*tier == "read" || !table.is_view));
        let tools = wanted.map(|(operation, tier, columns)| {
            let owner = tenant_column.map_or_else(|| key("tenant", tenant), |column| key("tenant_column", column));
            let mut keys = vec![
                key("tier", tier),
                key("operation", operation),
                key("table", &*table.sql),
                key("columns", names(&columns)),
                owner,
            ];
            if tier != "read" {
                keys.extend(label(table).map(|column| key("label_column", column)));
                keys.extend(
                    Some(self.references(&columns)).filter(|all| !all.is_empty()).map(|all| key("references", all)),
                );
                keys.push(key("max_records", MAX_RECORDS));
            }
            let owned = shown.iter().copied().filter(|column| column.owning_trigger.is_some()).collect();
            let reasons = [
                ("they look like secrets", &secret),
                ("vectors are long", &embeddings),
                ("a trigger sets them", &owned),
            ];
            let comments = reasons.into_iter().filter_map(|(reason, all)| {
                let mut absent = names(all);
                absent.retain(|name| !columns.iter().any(|column| column.name == *name));
                (!absent.is_empty()).then(|| format!("Not in columns, as {reason}: {}.", absent.join(", ")))
            });
            DraftTool { name: format!("{prefix}.{operation}"), comments: comments.collect(), keys, misfit: None }
        });
        tools.collect()
    }

    /// Lets a card show a foreign key by the name of the row that it points at.
    fn references(&self, columns: &[&ColumnSurvey]) -> Table {
        let labelled = columns.iter().filter_map(|column| {
            let target = self.tables.iter().find(|table| Some(&table.sql) == column.points_at.as_ref())?;
            Some((column.name.clone(), Value::Table(Table::from_iter([key("label_column", label(target)?)]))))
        });
        labelled.collect()
    }
}

fn label(table: &TableSurvey) -> Option<&str> {
    let texts =
        table.columns.iter().filter(|column| column.is_text && column.is_readable && !looks_secret(&column.name));
    let texts = texts.map(|column| column.name.as_str());
    let by_rank = LABELS.iter().find_map(|wanted| texts.clone().find(|name| plain(name) == *wanted));
    by_rank.or_else(|| texts.clone().find(|name| plain(name).ends_with("name")))
}

/// The settings that policies read, where the name tells what belongs there.
fn policy_settings(tables: &[&TableSurvey]) -> Table {
    let known = tables.iter().flat_map(|table| &table.policy_settings).filter_map(|name| {
        let last = plain(name.rsplit('.').next()?);
        let meanings = [("tenant", "{tenant}"), ("org", "{organization}"), ("user", "{user}")];
        let (_, placeholder) =
            meanings.into_iter().find(|(word, _)| last.trim_start_matches("current").starts_with(word))?;
        Some(key(name, placeholder))
    });
    known.collect()
}
