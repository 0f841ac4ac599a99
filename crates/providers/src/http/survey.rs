//! What a document offers, for `countersign init`.

use std::collections::BTreeSet;
use std::path::Path;

use countersign_domain::config::{Auth, AuthHeader, Endpoint, HttpApi, HttpPreview, HttpTool};
use countersign_types::json::pointer_to;
use countersign_types::{Code, Result, Tier};
use reqwest::Method;
use serde_json::Value;

use super::document::{Document, Listed};
use super::route::Route;

pub struct ApiSurvey {
    /// The document's first server, if that is a whole URL.
    pub url: Option<String>,
    /// None if it names no credential that goes in a header.
    pub auth: Option<Auth>,
    /// A header for idempotency keys, if each of the chosen writes declares it.
    pub idempotency_header: Option<String>,
    /// Of all the operations, chosen or not.
    pub tags: BTreeSet<String>,
    pub operations: Vec<OperationSurvey>,
}

pub struct OperationSurvey {
    /// None if it has none, or shares it.
    pub id: Option<String>,
    pub method: String,
    pub path: String,
    pub summary: String,
    pub tier: Tier,
    pub preview: Option<HttpPreview>,
    /// Why it can't be a tool.
    pub misfit: Option<String>,
}

/// `is_chosen` is given an operation's path and tags.
pub fn survey_api(file: &Path, is_chosen: impl Fn(&str, &[&str]) -> bool) -> Result<ApiSurvey> {
    let document = Document::read(file).map_err(|why| Code::InvalidRequest.error(why))?;
    let chosen: Vec<_> = document.listed.iter().filter(|one| is_chosen(&one.path, &document.tags(one))).collect();
    let mut keys = chosen.iter().filter(|one| !one.method.is_safe()).map(|one| document.idempotency_header(one));
    let idempotency_header = keys.next().flatten().filter(|first| keys.all(|other| other.as_ref() == Some(first)));
    let auth = document.auth();
    let api = HttpApi {
        token_env: Some(String::new()),
        auth: auth.clone().unwrap_or_default(),
        idempotency_header: idempotency_header.clone(),
        ..HttpApi::default()
    };
    Ok(ApiSurvey {
        url: document.url(),
        tags: document.listed.iter().flat_map(|one| document.tags(one)).map(Into::into).collect(),
        operations: chosen.into_iter().map(|listed| document.survey(listed, &api)).collect(),
        auth,
        idempotency_header,
    })
}

impl Document {
    fn tags(&self, listed: &Listed) -> Vec<&str> {
        self.declared(listed)["tags"].as_array().into_iter().flatten().filter_map(Value::as_str).collect()
    }

    fn url(&self) -> Option<String> {
        let server = &self.root["servers"][0];
        let variables = server["variables"].as_object().into_iter().flatten();
        let url = variables.fold(server["url"].as_str()?.to_owned(), |url, (name, variable)| {
            url.replace(&format!("{{{name}}}"), &super::encoding::text(&variable["default"]))
        });
        Some(url).filter(|url| url.starts_with("http://") || url.starts_with("https://"))
    }

    fn auth(&self) -> Option<Auth> {
        let schemes = self.root["components"]["securitySchemes"].as_object()?.values();
        let known = schemes.filter_map(|scheme| {
            let scheme = self.resolve(scheme).ok()?;
            let is = |name: &str| scheme["scheme"].as_str().is_some_and(|own| own.eq_ignore_ascii_case(name));
            match scheme["type"].as_str()? {
                "http" if is("bearer") => Some((0, Auth::Bearer)),
                "apiKey" if scheme["in"] == "header" => Some((
                    1,
                    Auth::Header(AuthHeader { header: scheme["name"].as_str()?.to_lowercase(), prefix: String::new() }),
                )),
                "http" if is("basic") => Some((2, Auth::Basic)),
                "oauth2" | "openIdConnect" => Some((3, Auth::Bearer)),
                _ => None,
            }
        });
        known.min_by_key(|(rank, _)| *rank).map(|(_, auth)| auth)
    }

    fn idempotency_header(&self, listed: &Listed) -> Option<String> {
        let headers = self.parameters(listed).ok()?.into_iter().filter(|one| one["in"] == "header");
        headers
            .filter_map(|one| Some(one["name"].as_str()?.to_lowercase()))
            .find(|name| name.ends_with("idempotency-key"))
    }

    fn own_id(&self, listed: &Listed) -> Option<String> {
        listed.id.clone().filter(|id| self.with_id(id).is_ok())
    }

    fn survey(&self, listed: &Listed, api: &HttpApi) -> OperationSurvey {
        let tier = match listed.method {
            Method::GET | Method::HEAD => Tier::Read,
            Method::DELETE => Tier::Danger,
            _ => Tier::Write,
        };
        let misfit = |preview: &Option<HttpPreview>| {
            let spec = HttpTool {
                preview: preview.clone(),
                ..HttpTool::new(Endpoint::Path(listed.method.clone(), listed.path.clone()))
            };
            Route::new("", tier, &spec, api, Some(self)).err().map(|problem| problem.message)
        };
        let preview = self.get_before(listed).map(|get| {
            let operation_id = self.own_id(get);
            let path = operation_id.is_none().then(|| get.path.clone());
            HttpPreview { operation_id, path, at: self.wrapper(get).unwrap_or_default(), ..HttpPreview::default() }
        });
        let preview = Some(preview).filter(|preview| preview.is_some() && misfit(preview).is_none()).flatten();
        let declared = self.declared(listed);
        OperationSurvey {
            id: self.own_id(listed),
            method: listed.method.to_string(),
            path: listed.path.clone(),
            summary: declared["summary"].as_str().or(declared["description"].as_str()).unwrap_or_default().into(),
            misfit: if preview.is_some() { None } else { misfit(&None) },
            tier,
            preview,
        }
    }

    /// The GET of the same path. For a POST such as `/invoices/{id}/send`, that of the record that it acts on.
    fn get_before(&self, write: &Listed) -> Option<&Listed> {
        let get = |shape: &str| self.with_shape(&Method::GET, shape);
        match write.method {
            Method::GET | Method::HEAD => None,
            Method::POST if !write.template.as_ref()?.ends_with_parameter() => {
                let adds = get(&write.shape).is_some() || self.declared(write)["responses"].get("201").is_some();
                get(write
                    .shape
                    .rsplit_once(['/', ':'])
                    .map(|(parent, _)| parent)
                    .filter(|parent| !adds && parent.ends_with("{}"))?)
            }
            _ => get(&write.shape),
        }
    }

    /// Where the record is in an answer that wraps it.
    fn wrapper(&self, get: &Listed) -> Option<String> {
        let types = self.resolve(&self.declared(get)["responses"]["200"]).ok()?["content"].as_object()?;
        let outline = self.outline(&types.iter().find(|(name, _)| name.contains("json"))?.1["schema"]);
        let fields = outline["properties"].as_object().filter(|fields| !fields.contains_key("id"))?;
        let wraps = |(name, field): &(&String, &Value)| {
            (fields.len() == 1 || ["data", "result"].contains(&name.as_str()))
                && (field["type"] == "object" || field.get("properties").is_some())
        };
        fields.iter().find(wraps).map(|(name, _)| pointer_to("", name))
    }
}
