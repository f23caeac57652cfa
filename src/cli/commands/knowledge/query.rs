use clap::Args;

use crate::cli::arguments::{Format, FormatArgs};
use crate::cli::help_sections::HelpSections;
use crate::cli::table::Table;
use crate::cli::{Context, ExitStatus, RunCommand};
use crate::error::Result;
use crate::knowledge::{Confidence, DEFAULT_MIN_SCORE, SearchHit, SearchRequest};

/// Search the facts and spikes
///
/// The query is plain text of any length, with no operators. Matching ignores letter case and English inflection, and
/// does not use synonyms: `login` does not match `sign-in`. A camelCase or snake_case name also matches its words. The
/// search index is updated automatically.
///
/// A score is between 0 and 1 and does not depend on the other results, so an unrelated query returns no result.
#[derive(Args, Debug)]
#[command(after_long_help = HELP_SECTIONS)]
pub struct QueryArgs {
    /// The search text
    #[arg(allow_hyphen_values = true)]
    text: String,
    /// Additional search terms
    #[arg(value_name = "TEXT")]
    extra_terms: Vec<String>,
    /// Print at most N results [default: 5, or 20 with --files or as JSON]
    #[arg(short = 'n', long, value_name = "N")]
    limit: Option<usize>,
    /// Omit results that score below S
    #[arg(long, value_name = "S", default_value_t = DEFAULT_MIN_SCORE, value_parser = parse_score)]
    min_score: f64,
    /// Print `#id,score,path` rows
    #[arg(long, conflicts_with_all = ["json", "format"])]
    files: bool,
    /// Search invalidated notes too
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    format: FormatArgs,
}

const HELP_SECTIONS: HelpSections = HelpSections {
    examples: &[
        (
            "Search before starting an investigation",
            "git internos knowledge query \"why do refresh tokens expire early?\"",
        ),
        ("Get paths for an agent to read", "git internos knowledge query \"token refresh\" -n 8 --files"),
    ],
    exit_codes: &[(0, "Success, even if no note matches.")],
    ..super::SHARED_HELP_SECTIONS
};

fn parse_score(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|score| (0.0..=1.0).contains(score)).ok_or("expected a number from 0 to 1, such as 0.5")
}

impl RunCommand for QueryArgs {
    fn run(self, context: &Context) -> Result<ExitStatus> {
        let is_json = self.format.get_or_text() == Format::Json;
        let result = super::open_knowledge_store(context)?.search_notes(&SearchRequest {
            text: &format!("{} {}", self.text, self.extra_terms.join(" ")),
            limit: self.limit.unwrap_or(if self.files || is_json { 20 } else { 5 }),
            min_score: self.min_score,
            kind: None,
            includes_invalidated: self.all,
        })?;
        result
            .read_errors
            .iter()
            .for_each(|error| context.ui.print_error_as_warning(&error.clone().with_context("not searched")));
        if is_json {
            context.ui.print_json(&result.hits)?;
        } else if result.hits.is_empty() {
            context.ui.print_note("No note matches. Try other terms, or a lower --min-score.");
        } else if self.files {
            context.ui.print_text(&result.hits.iter().map(format_csv_row).collect::<String>())?;
        } else {
            let mut table = Table::new(&["SCORE", "NOTE", "CONFIDENCE", "TITLE"]);
            for SearchHit { score, note } in &result.hits {
                table.add_row([
                    format!("{score:.2}").as_str(),
                    &note.format_short_name(),
                    note.confidence.map_or("", Confidence::as_str),
                    &note.title,
                ]);
            }
            context.ui.print_table(&table)?;
        }
        Ok(ExitStatus::SUCCESS)
    }
}

fn format_csv_row(hit: &SearchHit) -> String {
    let quote_cell = |text: String| {
        if text.contains([',', '"', '\n']) { format!("\"{}\"", text.replace('"', "\"\"")) } else { text }
    };
    format!(
        "{},{:.2},{}\n",
        quote_cell(format!("#{}", hit.note.format_short_name())),
        hit.score,
        quote_cell(hit.note.path.display().to_string())
    )
}
