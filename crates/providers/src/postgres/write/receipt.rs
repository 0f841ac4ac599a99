//! What a write came to.

use countersign_types::{DomainEvent, Error, FailedRecord, Receipt, RecordVersion};
use serde_json::{Value, json};

use super::{Answer, AnswerRow, Link, Writer};
use crate::postgres::encoding::Values;

impl Writer<'_> {
    pub(super) fn failed_records(&self, mut failed: Vec<(usize, Error)>) -> Vec<FailedRecord> {
        failed.sort_by_key(|(record, _)| *record);
        failed.into_iter().map(|(record, error)| FailedRecord::new(&self.plan.records[record].id, error)).collect()
    }

    /// Its written records are in the plan's order, which an undo relies on.
    pub(super) fn receipt(&self, records: &[usize], failed: Vec<(usize, Error)>) -> Receipt {
        let mut receipt = Receipt { failed_records: self.failed_records(failed), ..Receipt::default() };
        let mut new_keys = Vec::new();
        for &record in records {
            let (planned, row) = (&self.plan.records[record], self.after[record].as_ref());
            let table = self.tables[planned.table].table;
            let key = row.map(|row| &row.values).or(planned.key.as_ref()).unwrap_or(&self.keys[record]);
            let record_id = table.record_id(key);
            if let Some(entity) = &table.grant.entity {
                let fields: Vec<_> = planned.after.keys().collect();
                let payload =
                    Values::from_iter([("recordId".into(), json!(record_id)), ("fields".into(), json!(fields))]);
                receipt.events.push(DomainEvent { subject: format!("{entity}.{}", planned.verb()), payload });
            }
            if planned.key.is_none() {
                new_keys.push(json!({"recordId": planned.id, "table": table.name, "id": table.id_value(key)}));
            }
            receipt.written.push(match self.plan.is_whole {
                true => {
                    RecordVersion { record_id: table.shared_id(&record_id), version: row.map(|row| table.mark(row)) }
                }
                false => RecordVersion { record_id, version: row.map(|row| row.version.clone()) },
            });
        }
        if self.plan.is_whole {
            let statements: Vec<_> = self.plan.answers.iter().map(|answer| self.answer(answer)).collect();
            receipt.output = json!({"statements": statements, "newKeys": new_keys});
        }
        receipt
    }

    fn answer(&self, Answer { row_count, columns, rows }: &Answer) -> Value {
        let written = |Link { record, column }: &Link| {
            let value = self.after[*record].as_ref()?.values.get(column)?;
            Some(self.tables[self.plan.records[*record].table].table.to_card(column, value))
        };
        let row = |AnswerRow { values, late, .. }: &AnswerRow| -> Value {
            values
                .iter()
                .enumerate()
                .map(|(at, value)| late.get(&at).and_then(written).unwrap_or_else(|| value.clone()))
                .collect()
        };
        match columns {
            Some(columns) => {
                json!({"rowCount": row_count, "columns": columns, "rows": rows.iter().map(row).collect::<Value>()})
            }
            None => json!({"rowCount": row_count}),
        }
    }
}
