//! From text to statements, within limits that bound the parser's time and stack.

use countersign_types::{Code, Result};
use sqlparser::ast::Statement;
use sqlparser::dialect::PostgreSqlDialect;
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer};

use super::{mistake, not_allowed};

pub const MAX_BYTES: usize = 256 << 10;
const MAX_NESTING: usize = 100;
/// Tokens in a row, with no comma between them. It bounds how deep a chain of operators makes the tree.
const MAX_CHAIN: usize = 8000;
const MAX_SET_OPERATIONS: usize = 1000;
/// The parser tries each `schema.keyword(` twice, so its time doubles with each one inside another.
const MAX_QUALIFIED_CALLS: usize = 4;

/// The commands that the parser reads for the gate. Others are refused by their first word, however they go on.
const READ: [&str; 11] =
    ["SELECT", "WITH", "VALUES", "INSERT", "UPDATE", "DELETE", "BEGIN", "START", "COMMIT", "END", "TABLE"];
const OTHER_COMMANDS: &str = "ABORT ALTER ANALYSE ANALYZE CALL CHECKPOINT CLOSE CLUSTER COMMENT COPY CREATE DEALLOCATE DECLARE \
    DESC DESCRIBE DISCARD DO DROP EXECUTE EXPLAIN FETCH GRANT IMPORT LISTEN LOAD LOCK MERGE MOVE NOTIFY PREPARE REASSIGN \
    REFRESH REINDEX RELEASE RESET REVOKE ROLLBACK SAVEPOINT SECURITY SET SHOW TRUNCATE UNLISTEN VACUUM";

pub fn parse(sql: &str) -> Result<Vec<Statement>> {
    if sql.len() > MAX_BYTES {
        return Err(
            Code::LimitExceeded.error(format_args!("the SQL has {} bytes, and may have {MAX_BYTES}", sql.len()))
        );
    }
    let tokens = tokens(sql.trim_start_matches('\u{feff}'))?;
    check_nesting(&tokens)?;
    let mut parser = Parser::new(&PostgreSqlDialect {}).with_recursion_limit(10 * MAX_NESTING);
    parser = parser.with_tokens_with_locations(respell(tokens));
    let mut statements = Vec::new();
    // The parser's own loop stops silently at a stray END, and would drop a WHERE after it.
    loop {
        while parser.consume_token(&Token::SemiColon) {}
        let first = parser.peek_token().token;
        match &first {
            Token::EOF => return Ok(statements),
            Token::Word(word) => refuse_command(&word.value.to_uppercase())?,
            _ => {}
        }
        statements.push(parser.parse_statement().map_err(syntax_error)?);
        if let Some(next) =
            Some(parser.peek_token()).filter(|next| ![Token::SemiColon, Token::EOF].contains(&next.token))
        {
            return Err(mistake(format_args!("syntax error at or near \"{next}\"{}", next.span.start)));
        }
    }
}

fn tokens(sql: &str) -> Result<Vec<TokenWithSpan>> {
    let mut tokens = Tokenizer::new(&PostgreSqlDialect {}, sql)
        .tokenize_with_location()
        .map_err(|error| mistake(format_args!("syntax error: {error}")))?;
    tokens.retain(|token| !matches!(token.token, Token::Whitespace(_)));
    Ok(tokens)
}

fn refuse_command(command: &str) -> Result<()> {
    let instead = match command {
        _ if READ.contains(&command) => return Ok(()),
        _ if !OTHER_COMMANDS.split(' ').any(|known| known == command) => {
            return Err(mistake(format_args!("syntax error at or near {command:?}")));
        }
        "TRUNCATE" => "Use DELETE",
        "MERGE" => "Use INSERT with ON CONFLICT, or an UPDATE and an INSERT",
        "SHOW" | "DESC" | "DESCRIBE" => "Use the describe tool to learn the tables",
        "ROLLBACK" | "ABORT" | "SAVEPOINT" | "RELEASE" => "Leave it out: nothing is written until a person approves",
        _ => "Use SELECT to read rows, and INSERT, UPDATE or DELETE to change them",
    };
    Err(not_allowed(format_args!("{command} is not allowed. {instead}")))
}

fn syntax_error(error: ParserError) -> countersign_types::Error {
    match error {
        ParserError::RecursionLimitExceeded => too_deep(),
        ParserError::ParserError(text) if text.starts_with("Expected: =, found: [") => {
            not_allowed("a part of a column can't be set. Set all of it, as with jsonb_set or array_replace")
        }
        ParserError::ParserError(text) | ParserError::TokenizerError(text) => {
            mistake(format_args!("syntax error: {text}. If Postgres takes this, write it in a plainer way"))
        }
    }
}

fn too_deep() -> countersign_types::Error {
    Code::LimitExceeded
        .error(format_args!("the SQL nests more than {MAX_NESTING} levels deep, or chains too many operators"))
}

fn keyword(token: Option<&TokenWithSpan>) -> Keyword {
    match token.map(|token| &token.token) {
        Some(Token::Word(word)) => word.keyword,
        _ => Keyword::NoKeyword,
    }
}

fn check_nesting(tokens: &[TokenWithSpan]) -> Result<()> {
    // For each open bracket: the length of the chain before it, and how many qualified calls it is in.
    let (mut open, mut chain, mut set_operations) = (Vec::<(usize, usize)>::new(), 0, 0);
    let (mut cases, mut prefixes) = (0_usize, 0);
    for (at, token) in tokens.iter().enumerate() {
        let (outer_chain, calls) = open.last().copied().unwrap_or_default();
        let is_prefix = matches!(token.token, Token::Plus | Token::Minus | Token::Tilde | Token::AtSign)
            || keyword(Some(token)) == Keyword::NOT;
        (chain, prefixes) = (chain + 1, if is_prefix { prefixes + 1 } else { 0 });
        let is_name = at > 0 && (tokens[at - 1].token == Token::Period || keyword(tokens.get(at - 1)) == Keyword::AS);
        match (&token.token, keyword(Some(token).filter(|_| !is_name))) {
            (Token::LParen | Token::LBracket, _) => {
                let is_qualified = at > 1
                    && tokens[at - 2].token == Token::Period
                    && keyword(tokens.get(at - 1)) != Keyword::NoKeyword;
                open.push((chain, calls + usize::from(is_qualified)));
            }
            (Token::RParen | Token::RBracket, _) => chain = open.pop().unwrap_or_default().0,
            (_, Keyword::CASE) => cases += 1,
            (_, Keyword::END) => cases = cases.saturating_sub(1),
            (Token::Comma | Token::SemiColon, _) | (_, Keyword::WHEN) => chain = outer_chain,
            (_, Keyword::UNION | Keyword::EXCEPT | Keyword::INTERSECT | Keyword::MINUS) => set_operations += 1,
            _ => {}
        }
        if calls > MAX_QUALIFIED_CALLS {
            return Err(
                Code::LimitExceeded.error("too many calls with a schema are inside each other; leave the schema out")
            );
        }
        if open.len() + cases + prefixes > MAX_NESTING || chain > MAX_CHAIN || set_operations > MAX_SET_OPERATIONS {
            return Err(too_deep());
        }
    }
    Ok(())
}

/// Rewrites what Postgres takes and the parser misreads.
fn respell(tokens: Vec<TokenWithSpan>) -> Vec<TokenWithSpan> {
    let (mut out, mut at) = (Vec::<TokenWithSpan>::with_capacity(tokens.len()), 0);
    while let Some(token) = tokens.get(at) {
        let (next, before) = (tokens.get(at + 1).map(|next| &next.token), keyword(out.last()));
        let is_conflict_target = token.token == Token::LParen && before == Keyword::CONFLICT;
        let mut put = |new: Token| out.push(TokenWithSpan::new(new, token.span));
        match &token.token {
            _ if is_conflict_target => at += conflict_target(&tokens[at..], put) - 1,
            Token::Word(word) if word.quote_style.is_none() => match word.value.to_lowercase().as_str() {
                "isnull" if next != Some(&Token::LParen) => {
                    ["IS", "NULL"].map(Token::make_keyword).into_iter().for_each(put)
                }
                "table" if matches!(next, Some(Token::Word(_))) => {
                    [Token::make_keyword("SELECT"), Token::Mul, Token::make_keyword("FROM")].into_iter().for_each(put);
                }
                // Other dialects' keywords.
                name @ ("top" | "format" | "settings" | "sample" | "cluster" | "sort" | "qualify" | "view"
                | "minus" | "output" | "connect" | "prior" | "pivot" | "global" | "anti" | "semi"
                | "exclude" | "distribute" | "match_condition")
                    if !matches!(next, Some(Token::Number(..))) =>
                {
                    put(Token::make_word(name, Some('"')));
                }
                _ => put(token.token.clone()),
            },
            other => put(other.clone()),
        }
        at += 1;
    }
    out
}

/// The parser takes only names in `ON CONFLICT (…)`, so each expression becomes one. Says how many tokens it read.
fn conflict_target(tokens: &[TokenWithSpan], mut put: impl FnMut(Token)) -> usize {
    let (mut depth, mut start) = (0, 1);
    put(Token::LParen);
    for (at, token) in tokens.iter().enumerate() {
        depth += i32::from(token.token == Token::LParen) - i32::from(token.token == Token::RParen);
        if depth == 0 || (depth == 1 && token.token == Token::Comma) {
            put(Token::make_word(&words(&tokens[start..at]), Some('"')));
            put(token.token.clone());
            start = at + 1;
        }
        if depth == 0 {
            return at + 1;
        }
    }
    tokens.len()
}

/// An index's expression without what Postgres adds when it prints one: parentheses, and casts to text.
pub fn words_of(expression: &str) -> String {
    words(&tokens(expression).unwrap_or_default())
}

/// Whether two conditions are spelled alike, apart from parentheses and the casts that Postgres adds to constants.
pub fn are_spelled_alike(one: &str, other: &str) -> bool {
    let spelling = |condition: &str| {
        let words = words_of(&condition.replace("::character varying", "")).replace(" = true", "");
        words
            .split(" :: ")
            .enumerate()
            .map(|(at, piece)| if at == 0 { piece } else { piece.trim_start_matches(|c| c != ' ') })
            .collect::<String>()
    };
    spelling(one) == spelling(other)
}

fn words(tokens: &[TokenWithSpan]) -> String {
    let is_cast = |at: usize| tokens[at].token == Token::DoubleColon && keyword(tokens.get(at + 1)) == Keyword::TEXT;
    let kept = tokens.iter().enumerate().filter(|(at, _)| !(is_cast(*at) || (*at > 0 && is_cast(at - 1))));
    let words = kept.filter_map(|(_, token)| match &token.token {
        Token::LParen | Token::RParen => None,
        Token::Word(word) if word.quote_style.is_some() => Some(word.value.clone()),
        Token::Word(word) => Some(word.value.to_ascii_lowercase()),
        other => Some(other.to_string()),
    });
    words.collect::<Vec<_>>().join(" ")
}
