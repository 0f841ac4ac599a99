//! An OpenAPI 3.0 or 3.1 document. Nothing that it refers to is fetched.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::Path;

use countersign_domain::config::{Endpoint, suggestion};
use percent_encoding::percent_decode_str;
use reqwest::Method;
use serde_json::Value;

use super::template::Template;

const MAX_HOPS: usize = 16;

pub struct Document {
    pub root: Value,
    pub listed: Vec<Listed>,
    /// Positions in `listed`, which may have ten thousand entries.
    index: HashMap<Key, Vec<usize>>,
    /// Input schemas, by the text of what declares them.
    pub converted: RefCell<HashMap<String, Value>>,
}

#[derive(PartialEq, Eq, Hash)]
enum Key {
    Id(String),
    Path(Method, String),
    Shape(Method, String),
    Depth(Method, usize),
}

/// An operation, as the document's index has it.
pub struct Listed {
    pub method: Method,
    pub path: String,
    /// None if the path can't be used.
    pub template: Option<Template>,
    pub shape: String,
    pub id: Option<String>,
}

/// Some documents tell two uses of one operation apart as `/files/{id}#add_link`.
pub fn without_fragment(path: &str) -> &str {
    path.split_once('#').map_or(path, |(path, _)| path)
}

impl Document {
    pub fn read(file: &Path) -> Result<Self, String> {
        let text = std::fs::read_to_string(file).map_err(|error| format!("can't read {}: {error}", file.display()))?;
        let text = text.trim_start_matches('\u{feff}');
        let root = if text.trim_start().starts_with('{') {
            serde_json::from_str(text).map_err(|error| error.to_string())
        } else {
            // The limits on aliases stay, but real documents pass those on size. And `no` is a country, not a boolean.
            let budget = serde_saphyr::budget! {
                max_events: usize::MAX, max_nodes: usize::MAX, max_total_scalar_bytes: usize::MAX, max_depth: 128,
                enforce_alias_anchor_ratio: false,
            };
            let options = serde_saphyr::options! { budget: budget, strict_booleans: true, with_snippet: false };
            serde_saphyr::from_str_with_options(text, options).map_err(|error| error.to_string())
        };
        root.and_then(Self::new).map_err(|why| format!("{}: {why}", file.display()))
    }

    pub fn new(root: Value) -> Result<Self, String> {
        if root.get("swagger").is_some() {
            return Err("this is Swagger 2.0; convert it to OpenAPI 3, with swagger2openapi for one".into());
        }
        if !super::encoding::text(&root["openapi"]).starts_with('3') {
            return Err("this is not an OpenAPI 3 document, which begins with openapi: 3.x".into());
        }
        let mut document = Self { root, listed: Vec::new(), index: HashMap::new(), converted: RefCell::default() };
        let mut listed = Vec::new();
        for (path, item) in
            document.root["paths"].as_object().into_iter().flatten().filter(|(path, _)| !path.starts_with("x-"))
        {
            let (item, template) = (document.resolve(item)?, Template::new(without_fragment(path)).ok());
            let shape = template.as_ref().map(Template::shape).unwrap_or_default();
            for method in Endpoint::METHODS {
                let Some(operation) = item.get(method.as_str().to_lowercase()) else { continue };
                let id = operation["operationId"].as_str().map(Into::into);
                listed.push(Listed {
                    method,
                    path: path.clone(),
                    template: template.clone(),
                    shape: shape.clone(),
                    id,
                });
            }
        }
        for (position, Listed { method, path, template, shape, id }) in listed.iter().enumerate() {
            let keys = [
                id.clone().map(Key::Id),
                Some(Key::Path(method.clone(), path.clone())),
                template.as_ref().filter(|_| !path.contains('#')).map(|_| Key::Shape(method.clone(), shape.clone())),
                template.as_ref().map(|template| Key::Depth(method.clone(), template.depth())),
            ];
            keys.into_iter().flatten().for_each(|key| document.index.entry(key).or_default().push(position));
        }
        document.listed = listed;
        Ok(document)
    }

    pub fn target(&self, reference: &str) -> Result<&Value, String> {
        let Some(pointer) = reference.strip_prefix('#') else {
            return Err(format!("the document refers to {reference}, outside itself; bundle it into one file"));
        };
        let target = self.root.pointer(&percent_decode_str(pointer).decode_utf8_lossy());
        target.ok_or_else(|| format!("the document refers to {reference}, which it doesn't have"))
    }

    /// What a reference leads to in the end, or else the value itself.
    pub fn resolve<'a>(&'a self, mut value: &'a Value) -> Result<&'a Value, String> {
        for _ in 0..MAX_HOPS {
            let Some(reference) = value["$ref"].as_str() else { return Ok(value) };
            value = self.target(reference)?;
        }
        Err(format!("the document's references go round in a circle, at {}", value["$ref"]))
    }

    fn under(&self, key: Key) -> impl Iterator<Item = &Listed> {
        self.index.get(&key).into_iter().flatten().map(|&position| &self.listed[position])
    }

    /// Other operations' paths, which some arguments to this one would spell.
    pub fn rivals(&self, method: &Method, path: &Template) -> Vec<Template> {
        let others = self.under(Key::Depth(method.clone(), path.depth())).filter_map(|other| other.template.as_ref());
        others.filter(|other| path.may_spell(other)).cloned().collect()
    }

    pub fn with_id(&self, id: &str) -> Result<&Listed, String> {
        match self.under(Key::Id(id.into())).collect::<Vec<_>>()[..] {
            [only] => Ok(only),
            [] => {
                let hint = suggestion(id, self.listed.iter().filter_map(|one| one.id.as_ref()));
                Err(format!(
                    "the document has no operation {id:?}{}",
                    hint.map(|hint| format!("; {hint}")).unwrap_or_default()
                ))
            }
            _ => Err(format!("the document has several operations {id:?}, so write method and path instead")),
        }
    }

    pub fn at(&self, method: &Method, path: &str) -> Option<&Listed> {
        self.under(Key::Path(method.clone(), path.into())).next()
    }

    pub fn with_shape(&self, method: &Method, shape: &str) -> Option<&Listed> {
        self.under(Key::Shape(method.clone(), shape.into())).next()
    }

    fn item(&self, listed: &Listed) -> &Value {
        self.resolve(&self.root["paths"][&listed.path]).unwrap_or(&Value::Null)
    }

    pub fn declared(&self, listed: &Listed) -> &Value {
        &self.item(listed)[listed.method.as_str().to_lowercase()]
    }

    /// Its own, and those of its path that it doesn't declare again.
    pub fn parameters(&self, listed: &Listed) -> Result<Vec<&Value>, String> {
        let (lists, mut parameters) = ([self.declared(listed), self.item(listed)], Vec::<&Value>::new());
        for parameter in lists.into_iter().filter_map(|owner| owner["parameters"].as_array()).flatten() {
            let parameter = self.resolve(parameter)?;
            if !parameters.iter().any(|own| own["name"] == parameter["name"] && own["in"] == parameter["in"]) {
                parameters.push(parameter);
            }
        }
        Ok(parameters)
    }
}
