//! A write's preview from a read. The read's arguments are the record's id, and a hash of its answer is the version.

use countersign_domain::keys::digest;
use countersign_types::{Code, FieldDiff, Preview, RecordChange, Result};
use serde_json::{Map, Value, json};

use super::BoundTool;
use super::server::Answer;
use crate::PreviewRequest;

fn version_of(answer: &Answer) -> String {
    digest(json!([answer.is_error, answer.output]))
}

impl BoundTool<'_> {
    pub async fn preview_by_reading(&self, request: &PreviewRequest<'_>) -> Result<Preview> {
        // What a plan fills in later can't be read now.
        let Some((spec, read)) = self.preview.filter(|_| request.bound_pointers.is_empty()) else {
            return Ok(Preview::default());
        };
        let input = request.input;
        let given = |(own, from): (&String, &String)| Some((own.clone(), input.get(from)?.clone()));
        let arguments: Map<_, _> = spec.arguments.iter().filter_map(given).collect();
        let plain = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let label = arguments.values().map(plain).reduce(|all, next| format!("{all}, {next}"));
        let arguments = Value::Object(arguments);

        let answer = self.server.read(read, &arguments).await?;
        let before = if answer.is_error { Value::Null } else { answer.text.as_str().into() };
        let main = match &spec.after {
            Some(after) => FieldDiff::new(after, before, input[after].clone()),
            None => FieldDiff::new(format!("{read} (as it is now)"), before.clone(), before),
        };
        // Nothing that will be sent stays off the card.
        let is_shown =
            |name: &String| spec.after.as_ref() == Some(name) || spec.arguments.values().any(|from| from == name);
        let others = input.as_object().into_iter().flatten().filter(|(name, _)| !is_shown(name));
        let mut field_diff: Vec<_> =
            others.map(|(name, value)| FieldDiff::new(name, Value::Null, value.clone())).collect();
        if spec.after.is_some() && field_diff.is_empty() && main.before == main.after {
            return Err(Code::NoChange.error("the content is already as asked"));
        }
        field_diff.push(main);

        let record = RecordChange {
            record_id: arguments.to_string(),
            entity_type: self.tool.provider.clone(),
            label: label.unwrap_or_else(|| self.tool.provider.clone()),
            field_diff,
            record_version: Some(version_of(&answer)),
        };
        let unreadable = || format!("There may be nothing there yet. {read} answered: {:.300}", answer.text);
        Ok(Preview { records: vec![record], side_effects_summary: answer.is_error.then(unreadable) })
    }

    pub async fn version(&self, record_id: &str) -> Result<String> {
        let (_, read) = self.preview.ok_or_else(|| Code::SchemaDrift.error("the tool no longer has a preview"))?;
        let arguments = serde_json::from_str(record_id).map_err(|error| Code::Internal.error(error))?;
        Ok(version_of(&self.server.read(read, &arguments).await?))
    }
}
