use countersign_types::{Search, Status};

#[derive(clap::Args)]
pub struct Args {
    /// The key of a record that it shows, or created
    #[arg(long, value_name = "ID")]
    record: Option<String>,
    /// A table, or another kind of record
    #[arg(long, value_name = "TYPE")]
    entity: Option<String>,
    /// Someone who asked for, revised, approved or cancelled it
    #[arg(long, value_name = "ID")]
    user: Option<String>,
    /// It ended, or else was staged, on this date or later, in UTC; or from this RFC 3339 time on
    #[arg(long, value_name = "WHEN")]
    from: Option<String>,
    /// By the end of this date, or before this time
    #[arg(long, value_name = "WHEN")]
    to: Option<String>,
    #[arg(long)]
    agent: Option<String>,
    #[arg(long)]
    tool: Option<String>,
    #[arg(long, value_name = "ID")]
    conversation: Option<String>,
    /// pending, executing, confirmed, failed, cancelled or expired
    #[arg(long)]
    status: Option<Status>,
    /// Whole words of its headline, its batch's title or its records' labels
    #[arg(long, value_name = "WORDS")]
    label: Option<String>,
    #[arg(long)]
    page_size: Option<u32>,
    #[arg(long)]
    page_token: Option<String>,
}

impl From<Args> for Search {
    fn from(args: Args) -> Self {
        let mut search = Self::default();
        (search.record_id, search.entity_type, search.user_id) = (args.record, args.entity, args.user);
        (search.from, search.to, search.status, search.label) = (args.from, args.to, args.status, args.label);
        (search.agent_id, search.tool_name, search.conversation_id) = (args.agent, args.tool, args.conversation);
        (search.page_size, search.page_token) = (args.page_size, args.page_token);
        search
    }
}
