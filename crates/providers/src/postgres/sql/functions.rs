//! The functions, operators and types that SQL may use.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::LazyLock;

use countersign_connect::{Params, Session, identifier};
use countersign_store::json_text;
use countersign_types::Code;
use serde_json::json;

use crate::postgres::Fallible;
use crate::postgres::table::{Checker, Table};

static BUILT_IN: LazyLock<HashSet<&str>> = LazyLock::new(|| {
    include_str!("functions.txt")
        .lines()
        .filter(|line| !line.starts_with('#'))
        .flat_map(str::split_whitespace)
        .collect()
});

/// None of them names a database object, as `regclass` does.
const TYPES: &str = "bigint bit bool boolean box bpchar bytea char character cidr circle date datemultirange daterange dec decimal \
    double float float4 float8 inet int int2 int4 int4multirange int4range int8 int8multirange int8range integer interval json \
    jsonb jsonpath line lseg macaddr money name nummultirange numeric numrange path point polygon real regconfig smallint text \
    time timestamp timestamptz timetz tsmultirange tsquery tsrange tstzmultirange tstzrange tsvector uuid varbit varchar";

const RANDOM: [&str; 8] = [
    "gen_random_uuid",
    "uuid_generate_v4",
    "uuidv4",
    "random",
    "random_normal",
    "array_sample",
    "array_shuffle",
    "uuidv7",
];

/// The setting that counts a plan's random values. Each is a hash of that count and of [`SEED`], so that planning
/// twice gives the same ones.
pub const DRAWS: &str = "countersign.draws";
pub const SEED: &str = "countersign.seed";

pub fn is_built_in_type(name: &str) -> bool {
    TYPES.split(' ').any(|known| known == name)
}

/// What a change has in the place of a call without arguments, if that would differ from one plan to the next.
pub fn fixed(name: &str) -> Option<String> {
    let next = format!("set_config('{DRAWS}', (current_setting('{DRAWS}')::int8 + 1)::text, true)");
    let hex = format!("encode(sha256(convert_to(current_setting('{SEED}') || {next}, 'UTF8')), 'hex')");
    match name {
        "random" => Some(format!("(('x' || left({hex}, 13))::bit(52)::int8 / 2::float8 ^ 52)")),
        "gen_random_uuid" | "uuidv4" | "uuid_generate_v4" => {
            Some(format!("CAST(overlay(overlay(left({hex}, 32) PLACING '4' FROM 13) PLACING '8' FROM 17) AS uuid)"))
        }
        "clock_timestamp" | "statement_timestamp" => Some("now()".into()),
        _ => None,
    }
}

pub struct Callee {
    pub sql: String,
    pub is_random: bool,
    pub is_configured: bool,
}

#[derive(Debug, Default)]
pub struct Functions {
    /// The schema of each function that an extension or the configuration adds.
    added: HashMap<String, String>,
    configured: HashSet<String>,
    /// Built-in names that an extension overloads, as citext does `replace`, and that no user's function has.
    overloaded: HashSet<String>,
    operators: HashSet<String>,
    /// The built-in functions that work on many rows or give many, each with Postgres's word for its kind.
    kinds: HashMap<String, String>,
}

impl Functions {
    pub async fn load(db: &Session, configured: &[String], checker: &mut Checker) -> Fallible<Self> {
        let sql = "
            SELECT p.proname::text, n.nspname::text, wanted, CASE WHEN pg_function_is_visible(p.oid) THEN e.extname IS NOT NULL END,
                   coalesce(e.extname IN ('pg_trgm', 'fuzzystrmatch', 'unaccent') AND p.proname !~ '^(gin_|gtrgm_|set_limit)'
                            OR e.extname = 'uuid-ossp' AND p.proname = 'uuid_generate_v4', false)
            FROM pg_proc p JOIN pg_namespace n ON n.oid = p.pronamespace
            LEFT JOIN pg_depend d ON d.classid = 'pg_proc'::regclass AND d.objid = p.oid AND d.deptype = 'e'
            LEFT JOIN pg_extension e ON e.oid = d.refobjid
            LEFT JOIN json_array_elements_text($1::json) AS wanted
                ON wanted = n.nspname || '.' || p.proname OR wanted = p.proname AND pg_function_is_visible(p.oid)
            WHERE n.nspname <> 'pg_catalog' OR wanted IS NOT NULL";
        let (mut functions, mut found, mut shadowed) = (Self::default(), HashSet::new(), HashSet::new());
        for row in db.rows(sql, &Params::of([json_text(&configured)])).await? {
            let (name, wanted): (String, Option<String>) = (row.get(0)?, row.get(2)?);
            functions.configured.extend(wanted.as_ref().map(|_| name.clone()));
            match row.get(3)? {
                _ if wanted.is_some() || row.get(4)? => _ = functions.added.insert(name, row.get(1)?),
                Some(true) => _ = functions.overloaded.insert(name),
                Some(false) => _ = shadowed.insert(name),
                None => {}
            }
            found.extend(wanted);
        }
        functions.overloaded.retain(|name| !shadowed.contains(name));
        for name in configured.iter().filter(|name| !found.contains(*name)) {
            checker.report(&["functions", name], format!("there is no function {name:?}"), "write it as schema.name");
        }
        let sql = "SELECT ARRAY(SELECT DISTINCT oprname::text FROM pg_operator o WHERE oprnamespace = 'pg_catalog'::regnamespace
                   OR EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_operator'::regclass AND objid = o.oid AND deptype = 'e'))";
        functions.operators = db.row(sql, &Params::default()).await?.get::<Vec<String>>(0)?.into_iter().collect();
        let sql =
            "SELECT DISTINCT proname::text, CASE WHEN proretset THEN 'set-returning' ELSE 'aggregate' END FROM pg_proc
                   WHERE pronamespace = 'pg_catalog'::regnamespace AND (proretset OR prokind = 'a')";
        for row in db.rows(sql, &Params::default()).await? {
            functions.kinds.insert(row.get(0)?, row.get(1)?);
        }
        Ok(functions)
    }

    /// None for a function that makes one value of one row.
    pub fn kind_of(&self, name: &str) -> Option<&str> {
        self.kinds.get(name).map(String::as_str)
    }

    pub fn has_operator(&self, symbol: &str) -> bool {
        self.operators.contains(symbol)
    }

    /// By its name, with or without its schema.
    pub fn find(&self, parts: &[String]) -> Option<Callee> {
        let (name, schema) = parts.split_last().map(|(name, before)| (name, before.last().map(String::as_str)))?;
        let (is_built_in, added) = (BUILT_IN.contains(name.as_str()), self.added.get(name).map(String::as_str));
        let schema = match schema {
            Some("pg_catalog") if is_built_in => schema,
            Some(_) if schema == added => schema,
            Some(_) => return None,
            None if is_built_in && (added.is_some() || self.overloaded.contains(name)) => None,
            None if is_built_in => Some("pg_catalog"),
            None => Some(added?),
        };
        let sql = schema.into_iter().chain([name.as_str()]).map(identifier).collect::<Vec<_>>().join(".");
        Some(Callee { sql, is_random: RANDOM.contains(&name.as_str()), is_configured: self.configured.contains(name) })
    }

    /// Postgres reads `t.name` as the call or the cast `name(t)` if `t` has no such column.
    pub async fn refuse_calls_among(db: &Session, tables: &[Table], fields: &BTreeSet<String>) -> Fallible<()> {
        if fields.is_empty() {
            return Ok(());
        }
        let is_seen_type = |name: &String| {
            let mut types = tables.iter().flat_map(|table| table.roles.visible()).flat_map(|column| &column.type_names);
            is_built_in_type(name) || types.any(|(_, own)| own == name)
        };
        let suspects = fields.iter().map(|name| {
            json!({"name": name, "may_call": BUILT_IN.contains(name.as_str()) && name != "pg_typeof", "may_cast": is_seen_type(name)})
        });
        let suspects: Vec<_> = suspects.collect();
        let sql = "
            SELECT name::text FROM json_to_recordset($1::json) AS field (name name, may_call bool, may_cast bool)
            WHERE EXISTS (
                    SELECT FROM pg_proc p
                    WHERE proname = name AND pronargs > 0 AND pronargs - pronargdefaults <= 1 AND pg_function_is_visible(oid)
                      AND NOT (may_call AND (pronamespace = 'pg_catalog'::regnamespace OR EXISTS (
                          SELECT FROM pg_depend WHERE classid = 'pg_proc'::regclass AND objid = p.oid AND deptype = 'e'))))
               OR EXISTS (SELECT FROM pg_type WHERE typname = name AND typtype <> 'c' AND NOT may_cast AND pg_type_is_visible(oid))
               OR starts_with(name, '_')";
        match db.rows(sql, &Params::of([json_text(&suspects)])).await?.first() {
            Some(row) => {
                let name: String = row.get(0)?;
                let problem = format_args!(
                    "column {name:?} does not exist, and can't be called as a function. If it is a column, write it without a name and a dot in front"
                );
                Err(Code::SqlNotAllowed.error(problem).into())
            }
            None => Ok(()),
        }
    }
}
