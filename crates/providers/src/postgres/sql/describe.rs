//! The schema, as far as the caller can see it.

use countersign_connect::Params;
use countersign_domain::caller::Features;
use countersign_domain::config::{Operation, suggestion};
use countersign_domain::policy::check_table_features;
use countersign_types::Code;
use serde_json::{Value, json};

use crate::postgres::Fallible;
use crate::postgres::catalog::Column;
use crate::postgres::table::{Scoped, Table};

const MAX_COUNTED: usize = 100_000;

pub async fn describe(tables: &[Scoped<'_>], features: &Features, input: &Value) -> Fallible<Value> {
    let is_usable = |scoped: &&Scoped<'_>| {
        scoped.table.grant.serves(&scoped.requester.tenant_id)
            && check_table_features(&scoped.table.grant, features).is_ok()
    };
    let usable: Vec<_> = tables.iter().filter(is_usable).copied().collect();
    let wanted = input["tables"].as_array().map_or(&[][..], Vec::as_slice);
    let mut chosen = Vec::new();
    for name in wanted.iter().filter_map(Value::as_str) {
        let has_name = |form: fn(&str) -> String| {
            usable.iter().find(|Scoped { table, .. }| {
                [&table.name, &table.relation.sql, &table.grant.table].iter().any(|own| form(own) == form(name))
            })
        };
        let missing = || {
            let hint = suggestion(name, usable.iter().map(|scoped| &scoped.table.name))
                .unwrap_or_else(|| "leave tables out to list them".into());
            Code::InvalidInput.error(format_args!("relation {name:?} does not exist; {hint}"))
        };
        chosen.push(
            *has_name(str::to_owned)
                .or_else(|| has_name(|name| name.to_lowercase().replace('"', "")))
                .ok_or_else(missing)?,
        );
    }
    let mut described = Vec::new();
    for scoped in if wanted.is_empty() { &usable } else { &chosen } {
        let mut facts = json!({"name": scoped.table.relation.sql, "rowEstimate": estimate(*scoped).await?});
        if let (Value::Object(facts), Value::Object(more)) =
            (&mut facts, if wanted.is_empty() { Value::Null } else { details(scoped.table, &usable) })
        {
            facts.extend(more);
        }
        described.push(without_blanks(facts));
    }
    Ok(json!({"tables": described}))
}

/// Postgres's statistics count every tenant's rows, so a table that has several is counted, up to a limit.
async fn estimate(scoped: Scoped<'_>) -> Fallible<Option<usize>> {
    let Table { relation, roles, .. } = scoped.table;
    if relation.is_view() {
        return Ok(None);
    }
    let sql = format!("SELECT reltuples::int8 FROM pg_class WHERE oid = {}", relation.oid);
    let known = match roles.owners().next().is_none() && relation.policies.is_none() {
        true => usize::try_from(scoped.db.row(&sql, &Params::default()).await?.get::<i64>(0)?)
            .ok()
            .filter(|count| *count >= MAX_COUNTED / 10),
        false => None,
    };
    Ok(Some(match known {
        Some(count) => count,
        None => scoped.count(MAX_COUNTED).await?,
    }))
}

fn details(table: &Table, usable: &[Scoped<'_>]) -> Value {
    let Table { relation, roles, grant, .. } = table;
    // A tenant's column goes without saying.
    let visible = |table: &Table, names: &[String]| {
        table
            .shows_all(names)
            .then(|| names.iter().filter(|name| table.roles.is_visible(name)).cloned().collect::<Vec<_>>())
    };
    let foreign_keys = relation.references.iter().filter_map(|key| {
        let parent = usable.iter().map(|other| other.table).find(|other| other.relation.oid == key.to.oid)?;
        Some(json!({
            "columns": visible(table, &key.from.columns).filter(|names| !names.is_empty())?,
            "references": parent.relation.sql,
            "referencedColumns": visible(parent, &key.to.columns)?,
            "onDelete": key.reaction(Operation::Delete).as_sql(),
            "onUpdate": key.reaction(Operation::Update).as_sql(),
        }))
    });
    let is_seen = |names: &[String]| names.iter().all(|name| roles.is_visible(name));
    let uniques = relation
        .uniques
        .iter()
        .filter(|unique| unique.within.is_none() && table.shows_all(&unique.columns))
        .filter_map(|unique| {
            let parts = unique
                .parts
                .iter()
                .zip(&unique.plain_parts)
                .filter(|(_, name)| name.as_ref().is_none_or(|name| roles.is_visible(name)));
            let parts: Vec<_> = parts.map(|(part, name)| name.as_ref().unwrap_or(part)).collect();
            let is_key = parts.iter().copied().eq(roles.key.iter().map(|column| &column.name));
            (!is_key).then(|| without_blanks(json!({"columns": parts, "where": unique.predicate})))
        });
    let checks = relation.checks.iter().filter(|check| check.within.is_none() && is_seen(&check.columns));
    let mut foreign_keys: Vec<_> = foreign_keys.map(without_blanks).collect();
    foreign_keys.dedup();
    json!({
        "comment": relation.comment,
        "columns": roles.visible().map(column).collect::<Value>(),
        "key": roles.key.iter().map(|column| &*column.name).collect::<Value>(),
        "unique": uniques.collect::<Value>(),
        "foreignKeys": foreign_keys,
        "checks": checks.map(|check| &*check.condition).collect::<Value>(),
        "mayWrite": {"insert": grant.insert, "update": grant.update, "delete": grant.delete},
    })
}

fn column(column: &Column) -> Value {
    // Other defaults may name what the caller can't see.
    let default = match &column.default {
        _ if column.is_generated => Some("generated"),
        _ if column.is_unforeseeable() => Some("set by the database"),
        default => default.as_deref(),
    };
    without_blanks(json!({
        "name": column.name,
        "type": column.declared_type,
        "nullable": !column.is_required,
        "default": default,
        "labels": column.labels,
        "checks": column.domain_checks,
        "comment": column.comment,
    }))
}

/// A model pays for every word.
fn without_blanks(mut facts: Value) -> Value {
    if let Value::Object(facts) = &mut facts {
        facts.retain(|_, value| !value.is_null() && value.as_array().is_none_or(|items| !items.is_empty()));
    }
    facts
}
