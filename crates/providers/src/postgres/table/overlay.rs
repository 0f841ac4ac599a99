//! Tables as they would be after the writes that are planned so far.

use countersign_connect::Params;

use super::{Scoped, Sketch};
use crate::postgres::catalog::Relation;
use crate::postgres::encoding::Values;

pub struct Overlay<'a> {
    pub scoped: Scoped<'a>,
    /// The keys of the stored rows that are changed or gone.
    pub covered: Vec<&'a Values>,
    /// The changed rows, and the new ones.
    pub rows: Vec<&'a Sketch>,
}

/// A table that has none is as it is stored.
#[derive(Default)]
pub struct Overlays<'a>(pub Vec<Overlay<'a>>);

impl Overlay<'_> {
    /// The condition that the stored row `t` is still as it is stored.
    pub fn spares(&self, params: &mut Params) -> String {
        if self.covered.is_empty() {
            "true".into()
        } else {
            format!("({}) IS NOT TRUE", self.scoped.is_among("t", params, &self.covered))
        }
    }
}

impl<'a> Overlays<'a> {
    pub fn of(&self, relation: &Relation) -> Option<&Overlay<'a>> {
        self.0.iter().find(|overlay| overlay.scoped.table.relation.oid == relation.oid)
    }

    /// Subqueries that together give `select` of each row `t` that meets `condition`, whoever's it is.
    ///
    /// They stay apart so that a join can use an index for the stored rows, and a hash for the planned ones.
    pub fn parts(&self, relation: &Relation, select: &str, condition: &str, params: &mut Params) -> Vec<String> {
        let overlay = self.of(relation);
        let spared = overlay.map_or("true".into(), |overlay| overlay.spares(params));
        let planned = overlay.filter(|overlay| !overlay.rows.is_empty()).map(|overlay| {
            format!("(SELECT {select} FROM ({}) t WHERE {condition})", overlay.scoped.images(params, &overlay.rows))
        });
        let stored = format!("(SELECT {select} FROM {} t WHERE {condition} AND {spared})", relation.source());
        [stored].into_iter().chain(planned).collect()
    }
}
