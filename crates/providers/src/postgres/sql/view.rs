//! A table as SQL sees it: its visible columns, and the caller's rows.

use countersign_connect::Params;

use crate::postgres::catalog::list;
use crate::postgres::table::{Overlays, Scoped};

/// A subquery. `conditions` are safe to try on any row.
pub fn of(scoped: Scoped<'_>, conditions: &[String], overlays: &Overlays<'_>, params: &mut Params) -> String {
    let (relation, roles, owns) = (&scoped.table.relation, &scoped.table.roles, scoped.owns("t"));
    let rows = match overlays.of(relation) {
        None => {
            format!("SELECT {} FROM {} t WHERE {owns}", list(roles.visible(), |column| column.of("t")), relation.sql)
        }
        Some(overlay) => {
            let columns =
                list(roles.visible(), |column| column.named(&format!("{}::{}", column.of("t"), column.plain_type())));
            let stored =
                format!("SELECT {columns} FROM {} t WHERE {owns} AND {}", relation.sql, overlay.spares(params));
            format!("{stored} UNION ALL SELECT {columns} FROM ({}) t", scoped.images(params, &overlay.rows))
        }
    };
    // Postgres would otherwise merge this into the agent's query, and try its conditions on rows that are filtered out.
    if roles.owners().next().is_some() || relation.is_view() || overlays.of(relation).is_some() {
        let conditions = conditions.iter().map(|condition| format!(" AND {condition}"));
        return format!(
            "(SELECT * FROM ({rows}) AS \"own rows\" WHERE true{} OFFSET 0)",
            conditions.collect::<String>()
        );
    }
    format!("({rows})")
}
