//! The functions, operators and types that SQL may use.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::LazyLock;

use countersign_connect::{Params, Session, identifier};
use countersign_store::json_text;
use countersign_types::Code;

use crate::postgres::Fallible;
use crate::postgres::table::Checker;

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

const UNSTEADY: [&str; 5] = ["random", "random_normal", "array_sample", "array_shuffle", "uuidv7"];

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
    pub is_unsteady: bool,
}

#[derive(Debug, Default)]
pub struct Functions {
    /// The schema of each function that an extension or the configuration adds.
    added: HashMap<String, String>,
    /// Built-in names that a user's own function has too.
    shadowed: HashSet<String>,
    operators: HashSet<String>,
}

impl Functions {
    pub async fn load(db: &Session, configured: &[String], checker: &mut Checker) -> Fallible<Self> {
        let sql = "
            SELECT p.proname::text, n.nspname::text, wanted, e.extname IS NULL AND pg_function_is_visible(p.oid),
                   coalesce(e.extname IN ('pg_trgm', 'fuzzystrmatch', 'unaccent') AND p.proname !~ '^(gin_|gtrgm_|set_limit)'
                            OR e.extname = 'uuid-ossp' AND p.proname = 'uuid_generate_v4', false)
            FROM pg_proc p JOIN pg_namespace n ON n.oid = p.pronamespace
            LEFT JOIN pg_depend d ON d.classid = 'pg_proc'::regclass AND d.objid = p.oid AND d.deptype = 'e'
            LEFT JOIN pg_extension e ON e.oid = d.refobjid
            LEFT JOIN json_array_elements_text($1::json) AS wanted
                ON wanted = n.nspname || '.' || p.proname OR wanted = p.proname AND pg_function_is_visible(p.oid)
            WHERE n.nspname <> 'pg_catalog' OR wanted IS NOT NULL";
        let (mut functions, mut found) = (Self::default(), HashSet::new());
        for row in db.rows(sql, &Params::of([json_text(&configured)])).await? {
            let (name, wanted): (String, Option<String>) = (row.get(0)?, row.get(2)?);
            if wanted.is_some() || row.get(4)? {
                functions.added.insert(name, row.get(1)?);
            } else if row.get(3)? && BUILT_IN.contains(name.as_str()) {
                functions.shadowed.insert(name);
            }
            found.extend(wanted);
        }
        for name in configured.iter().filter(|name| !found.contains(*name)) {
            checker.report(&["functions", name], format!("there is no function {name:?}"), "write it as schema.name");
        }
        let sql = "SELECT ARRAY(SELECT DISTINCT oprname::text FROM pg_operator o WHERE oprnamespace = 'pg_catalog'::regnamespace
                   OR EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_operator'::regclass AND objid = o.oid AND deptype = 'e'))";
        functions.operators = db.row(sql, &Params::default()).await?.get::<Vec<String>>(0)?.into_iter().collect();
        Ok(functions)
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
            None if self.shadowed.contains(name) => Some("pg_catalog"),
            // Without a schema, Postgres also finds an extension's overload, such as citext's.
            None if is_built_in => None,
            None => Some(added?),
        };
        let sql = schema.into_iter().chain([name.as_str()]).map(identifier).collect::<Vec<_>>().join(".");
        Some(Callee { sql, is_unsteady: !is_built_in || UNSTEADY.contains(&name.as_str()) })
    }

    /// Postgres reads `t.name` as the call or the cast `name(t)` if `t` has no such column.
    pub async fn refuse_calls_among(&self, db: &Session, fields: &BTreeSet<String>) -> Fallible<()> {
        let is_allowed =
            |name: &String| BUILT_IN.contains(name.as_str()) && name != "pg_typeof" && !self.shadowed.contains(name);
        let suspects: Vec<_> = fields.iter().filter(|name| !is_allowed(name)).collect();
        if suspects.is_empty() {
            return Ok(());
        }
        let sql = "
            SELECT name FROM json_array_elements_text($1::json) AS name
            WHERE EXISTS (SELECT FROM pg_proc WHERE proname = name::name AND pronargs > 0 AND pronargs - pronargdefaults <= 1
                          AND pg_function_is_visible(oid))
               OR EXISTS (SELECT FROM pg_type WHERE typname = name::name AND typcategory IN ('A', 'C', 'N', 'P')
                          AND typtype <> 'c' AND (typtype <> 'd' OR typcategory <> 'N') AND pg_type_is_visible(oid))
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
