use super::*;

const VALID: &str = r#"[providers.shop]
kind = "postgres"
url_env = "SHOP_DATABASE_URL"

[tools."catalog.update_products"]
provider = "shop"
tier = "write"
operation = "update"
table = "public.products"
columns = ["name", "price"]
tenant_column = "tenant_id"

[agents."catalog.assistant"]
tools = [
  "catalog.update_products",
]

[issuers.agents]
kind = "agent"
issuer = "https://id.example.com"
audience = "agents"
secret_env = "AGENT_SECRET"

[issuers.people]
kind = "person"
issuer = "https://id.example.com"
audience = "people"
secret_env = "PERSON_SECRET"
"#;

fn parse(text: &str) -> Result<Config, Vec<String>> {
    Config::parse(&Source { file_name: "gate.toml".into(), text: text.into() })
}

#[test]
fn an_agent_is_read_only_unless_declared_otherwise() {
    assert_eq!(parse(VALID).unwrap().agents["catalog.assistant"].mutation_policy, MutationPolicy::ReadOnly);
}

#[test]
fn a_file_saved_on_windows_reads_the_same() {
    let config = parse(&format!("\u{feff}{}", VALID.replace('\n', "\r\n"))).unwrap();
    assert_eq!(config.tools["catalog.update_products"].tier, countersign_types::Tier::Write);
}

#[test]
fn each_mistake_is_reported_with_its_line_and_its_fix() {
    for (right, wrong, line, fix) in [
        ("columns =", "colums =", 10, r#"did you mean "columns"?"#),
        ("tier = \"write\"\n", "", 5, "add tier"),
        (r#"tier = "write""#, r#"tier = "wirte""#, 7, r#"did you mean "write"?"#),
        (r#"tier = "write""#, r#"tier = "read""#, 7, r#"use tier = "write""#),
        (r#"operation = "update""#, r#"operation = "delete""#, 7, r#"use tier = "danger""#),
        (r#"tenant_column = "tenant_id""#, "", 5, "set either tenant_column"),
        (r#""price"]"#, r#""tenant_id"]"#, 10, "remove it from columns"),
        (r#"provider = "shop""#, r#"provider = "shops""#, 6, r#"did you mean "shop"?"#),
        (r#"  "catalog.update_products","#, r#"  "catalog.update_product","#, 15, "did you mean"),
        ("SHOP_DATABASE_URL", "postgres://localhost/shop", 3, "environment variable"),
        ("table =", "entity = \"ai.action\"\ntable =", 9, "catalog.product"),
        ("table =", "ttl_seconds = 2592001\ntable =", 9, "at most 2592000"),
        ("table =", "intent = \"create\"\ntable =", 9, "remove it"),
        ("PERSON_SECRET", "AGENT_SECRET", 24, "different keys"),
        (r#"audience = "people""#, r#"audience = "agents""#, 24, "different audiences"),
    ] {
        let problems = parse(&VALID.replace(right, wrong)).unwrap_err();
        let [problem] = &problems[..] else { panic!("{wrong}: {problems:?}") };
        assert!(problem.starts_with(&format!("gate.toml:{line}: ")), "{problem}");
        assert!(problem.split("fix: ").nth(1).is_some_and(|said| said.contains(fix)), "{problem}");
    }
}
