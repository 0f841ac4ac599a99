//! Four tools for each table.

use anyhow::{Context, Result, anyhow};
use countersign_domain::config::suggestion;
use countersign_providers::{ColumnSurvey, TableSurvey, survey_database};
use sqlx::{AssertSqlSafe, Connection, PgConnection};
use toml::{Table, Value};

use super::draft::{Draft, DraftTool, key};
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
    tables: Vec<TableSurvey>,
    args: &'a Args,
}

pub async fn draft(provider: &str, url_env: &str, url: &str, args: &Args) -> Result<Draft> {
    let mut db = PgConnection::connect(url).await.context("can't connect to the database")?;
    let database =
        Database { tables: survey_database(&mut db).await.context("can't read the database's catalog")?, args };
    let chosen = database.chosen()?;
    let provider_keys = vec![key("kind", "postgres"), key("url_env", url_env)];
    let mut draft = Draft {
        tenant: DEFAULT_TENANT.into(),
        provider: provider.into(),
        provider_keys,
        notes: Vec::new(),
        tools: Vec::new(),
    };

    let tenanted = database.tables.iter().find_map(|table| Some((table, database.tenant_column(table)?)));
    if let (Some(column), None) = (&args.tenant_column, tenanted) {
        return Err(anyhow!("no table has a column {column:?}"));
    }
    if let Some(tenant) = &args.tenant {
        draft.tenant.clone_from(tenant);
    } else if let Some(tenant) = database.first_tenant(&mut db, &chosen).await {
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
            self.tables.iter().filter(|table| !table.is_view).collect()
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

    async fn first_tenant(&self, db: &mut PgConnection, tables: &[&TableSurvey]) -> Option<String> {
        for (table, column) in tables.iter().filter_map(|table| Some((table, self.tenant_column(table)?))) {
            let column = format!("\"{}\"", column.replace('"', "\"\""));
            let sql = format!("SELECT {column}::text FROM {} WHERE {column} IS NOT NULL LIMIT 1", table.sql);
            if let Ok(tenant) = sqlx::query_scalar(AssertSqlSafe(sql)).fetch_one(&mut *db).await {
                return Some(tenant);
            }
        }
        None
    }

    fn tools(&self, table: &TableSurvey, tenant: &str) -> Vec<DraftTool> {
        let tenant_column = self.tenant_column(table);
        let own = table.columns.iter().filter(|column| column.is_readable && Some(&*column.name) != tenant_column);
        let (secret, shown): (Vec<_>, Vec<_>) = own.partition(|column| looks_secret(&column.name));
        let settable = || shown.iter().copied().filter(|column| !column.is_set_by_database);
        let operations = [
            ("select", "read", shown.clone()),
            ("insert", "write", settable().collect()),
            ("update", "write", settable().filter(|column| !table.key.contains(&column.name)).collect()),
            ("delete", "danger", shown.clone()),
        ];
        let has_namesake = self.tables.iter().any(|other| other.name == table.name && other.sql != table.sql);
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
            let hidden = (!secret.is_empty())
                .then(|| format!("Not in columns, as they look like secrets: {}.", names(&secret).join(", ")));
            DraftTool {
                name: format!("{prefix}.{operation}"),
                comments: hidden.into_iter().collect(),
                keys,
                misfit: None,
            }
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
