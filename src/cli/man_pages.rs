//! Man pages, generated from the clap definitions.

use std::collections::BTreeMap;

use clap::Command;

use super::help_sections::{BODY_INDENT, TERM_INDENT};

/// The release date. Using the current date would make the generated pages irreproducible.
const RELEASE_DATE: &str = "2027-01-04";

/// The guide, with placeholders for the lists of commands and settings.
const GUIDE_TEMPLATE: &str = include_str!("guide.roff");

/// The file name and roff source of each page that is not generated.
const FORMAT_PAGES: [(&str, &str); 10] = [
    ("git-internos-worktrees.5", include_str!("../../man/git-internos-worktrees.5")),
    ("git-internos-project-files.5", include_str!("../../man/git-internos-project-files.5")),
    ("git-internos-workstream-files.5", include_str!("../../man/git-internos-workstream-files.5")),
    ("git-internos-findings.5", include_str!("../../man/git-internos-findings.5")),
    ("git-internos-tasks.5", include_str!("../../man/git-internos-tasks.5")),
    ("git-internos-handoff.5", include_str!("../../man/git-internos-handoff.5")),
    ("git-internos-bus.5", include_str!("../../man/git-internos-bus.5")),
    ("git-internos-thread.5", include_str!("../../man/git-internos-thread.5")),
    ("git-internos-cards.5", include_str!("../../man/git-internos-cards.5")),
    ("git-internos-knowledge.5", include_str!("../../man/git-internos-knowledge.5")),
];

/// A heading in the guide's list of commands, and the names of the commands under it.
pub(super) type GuideSection = (&'static str, Vec<&'static str>);

/// Returns the file name and roff source of every page for the command tree `root`.
pub(super) fn render_pages(root: Command, guide_sections: &[GuideSection]) -> Vec<(String, String)> {
    let mut root = root.disable_help_subcommand(true);
    root.build();
    let mut pages = vec![("git-internos.1".to_owned(), render_guide(&root, guide_sections))];
    for command in list_commands_recursively(&root).into_iter().skip(1) {
        pages.push((format!("{}.1", format_page_name(command)), render_command_page(command)));
    }
    pages.extend(FORMAT_PAGES.iter().map(|(name, roff)| (name.to_string(), roff.to_string())));
    pages
}

/// Returns `command` and its visible subcommands, recursively.
fn list_commands_recursively(command: &Command) -> Vec<&Command> {
    std::iter::once(command).chain(list_visible_subcommands(command).flat_map(list_commands_recursively)).collect()
}

fn list_visible_subcommands(command: &Command) -> impl Iterator<Item = &Command> {
    command.get_subcommands().filter(|subcommand| !subcommand.is_hide_set() && subcommand.get_name() != "help")
}

fn format_page_name(command: &Command) -> String {
    command.get_bin_name().unwrap_or_default().replace(' ', "-")
}

fn render_title(name: &str) -> String {
    format!(
        ".TH {} 1 {RELEASE_DATE} \"git-internos {}\" \"git-internos manual\"\n.nh\n.ad l\n",
        name.to_uppercase(),
        env!("CARGO_PKG_VERSION")
    )
}

fn render_guide(root: &Command, guide_sections: &[GuideSection]) -> String {
    let mut commands = String::new();
    for (heading, names) in guide_sections {
        commands.push_str(&format!(".SS {heading}\n"));
        let group_commands =
            names.iter().filter_map(|name| root.find_subcommand(name)).filter(|command| !command.is_hide_set());
        commands.extend(group_commands.map(render_command_link));
    }
    let sections = list_commands_recursively(root).into_iter().flat_map(parse_help_sections);
    let settings: BTreeMap<_, _> =
        sections.filter(|(heading, _)| heading == "Settings").flat_map(|(_, items)| items).collect();
    let settings: String = settings.iter().map(|(key, about)| render_tagged_paragraph(key, about)).collect();
    let related_pages: Vec<String> =
        FORMAT_PAGES.iter().map(|(file, _)| file.to_string()).chain(["git-worktree.1".to_owned()]).collect();
    let body = GUIDE_TEMPLATE.replace(".\\\" commands\n", &commands).replace(".\\\" settings\n", &settings);
    format!("{}{body}{}", render_title("git-internos"), render_see_also(&related_pages))
}

fn render_command_page(command: &Command) -> String {
    let name = format_page_name(command);
    let about = command.get_about().map(ToString::to_string).unwrap_or_default();
    let mut page =
        format!("{}.SH NAME\n{}", render_title(&name), wrap_lines(&escape_roff(&format!("{name} - {about}"))));
    let usage = command.clone().render_usage().to_string();
    let forms: Vec<String> = usage
        .trim_start_matches("Usage:")
        .lines()
        .map(|form| format!("\\fB{}\\fR\n", escape_roff(form.trim())))
        .collect();
    page.push_str(&format!(".SH SYNOPSIS\n{}", forms.join(".br\n")));
    let description = command.get_long_about().map_or(about, ToString::to_string);
    let paragraphs: Vec<String> = description.split("\n\n").map(render_paragraph).collect();
    page.push_str(&format!(".SH DESCRIPTION\n{}", paragraphs.join(".PP\n")));
    if list_visible_subcommands(command).next().is_some() {
        page.push_str(".SH COMMANDS\n");
        page.extend(list_visible_subcommands(command).map(render_command_link));
    }
    page.push_str(&render_options(command));
    for (heading, items) in parse_help_sections(command) {
        page.push_str(&format!(".SH \"{}\"\n", heading.to_uppercase()));
        page.extend(items.iter().map(|(term, body)| {
            if heading == "Examples" { render_example(term, body) } else { render_tagged_paragraph(term, body) }
        }));
    }
    let parent = name.strip_suffix(&format!("-{}", command.get_name())).filter(|parent| *parent != "git-internos");
    let related_pages: Vec<String> =
        ["git-internos"].into_iter().chain(parent).map(|page| format!("{page}.1")).collect();
    page + &render_see_also(&related_pages)
}

/// Renders the options with clap_mangen, and removes the constructs that mandoc warns about.
fn render_options(command: &Command) -> String {
    let mut roff = Vec::new();
    // clap_mangen omits the aliases of a flag.
    let add_aliases = |arg: clap::Arg| match (arg.get_help(), arg.get_visible_aliases()) {
        (Some(help), Some(names)) if !names.is_empty() => {
            let help = format!("{help} [also --{}]", names.join(", --"));
            arg.help(help)
        }
        _ => arg,
    };
    clap_mangen::Man::new(command.clone().mut_args(add_aliases))
        .render_options_section(&mut roff)
        .expect("writing to memory");
    let roff = String::from_utf8_lossy(&roff).replace("\\*(Aq", "\\(aq");
    let roff = roff.replace("\\fIPossible values:", ".IP\n\\fIPossible values:");
    let lines = roff.lines().skip_while(|line| !line.starts_with(".SH")).map(str::trim_end);
    let lines = lines.filter(|line| !line.is_empty() && *line != ".br");
    let roff: String = lines
        .map(|line| if line.starts_with('.') { format!("{line}\n") } else { wrap_lines(&escape_non_ascii(line)) })
        .collect();
    let mut items: Vec<&str> = roff.split(".TP\n").collect();
    // Sort the heading first, then the positional arguments, then the flags.
    items.sort_by_key(|item| item.starts_with("\\fB\\-"));
    items.join(".TP\n")
}

type SectionItems = Vec<(String, String)>;

fn parse_help_sections(command: &Command) -> Vec<(String, SectionItems)> {
    let mut sections: Vec<(String, SectionItems)> = Vec::new();
    for line in command.get_after_long_help().map(ToString::to_string).unwrap_or_default().lines() {
        let items = sections.last_mut().map(|(_, items)| items);
        match (line.strip_prefix(BODY_INDENT), line.strip_prefix(TERM_INDENT), items) {
            (Some(body_line), _, Some(items)) => {
                items.last_mut().into_iter().for_each(|(_, body)| body.extend([body_line, "\n"]))
            }
            (None, Some(term), Some(items)) => items.push((term.to_owned(), String::new())),
            _ => sections.extend(line.strip_suffix(':').map(|heading| (heading.to_owned(), SectionItems::new()))),
        }
    }
    sections
}

fn render_command_link(command: &Command) -> String {
    let about = command.get_about().map(ToString::to_string).unwrap_or_default();
    format!(".TP\n.BR {} (1)\n{}", escape_roff(&format_page_name(command)), render_paragraph(&about))
}

fn render_tagged_paragraph(term: &str, body: &str) -> String {
    format!(".TP\n\\fB{}\\fR\n{}", escape_roff(term), render_paragraph(body))
}

fn render_example(description: &str, commands: &str) -> String {
    let lines: String = commands.lines().map(|line| format!("\\&{}\n", escape_roff(line))).collect();
    format!(".TP\n{}\n.nf\n{lines}.fi\n", escape_roff(description))
}

fn render_see_also(files: &[String]) -> String {
    let links: Vec<String> = files
        .iter()
        .filter_map(|file| file.rsplit_once('.'))
        .map(|(name, section)| format!(".BR {} ({section})", escape_roff(name)))
        .collect();
    format!(".SH \"SEE ALSO\"\n{}\n", links.join(",\n"))
}

/// Converts a sentence or paragraph to roff, with backtick spans in bold.
fn render_paragraph(text: &str) -> String {
    let text = text.trim();
    let period = if text.ends_with(char::is_alphanumeric) { "." } else { "" };
    let spans = text.split('`').map(escape_roff).enumerate();
    let roff: String =
        spans.map(|(index, span)| if index % 2 == 1 { format!("\\fB{span}\\fR") } else { span }).collect();
    wrap_lines(&(roff + period))
}

/// Wraps `text` to pass mandoc's style check, and escapes lines that would parse as roff requests.
fn wrap_lines(text: &str) -> String {
    // The tag of an option must stay on one line.
    if text.starts_with("\\fB\\-") || text.starts_with(['<', '[']) {
        return format!("{text}\n");
    }
    let mut lines: Vec<String> = Vec::new();
    for word in text.split_whitespace() {
        match lines.last_mut() {
            Some(line) if line.len() + word.len() < 78 => line.extend([" ", word]),
            _ => lines.push(format!("{}{word}", if word.starts_with(['.', '\'']) { "\\&" } else { "" })),
        }
    }
    lines.join("\n") + "\n"
}

fn escape_roff(text: &str) -> String {
    escape_non_ascii(&text.replace('\\', "\\e").replace('-', "\\-").replace('\'', "\\(aq").replace('~', "\\(ti"))
}

fn escape_non_ascii(text: &str) -> String {
    text.chars().map(|c| if c.is_ascii() { c.to_string() } else { format!("\\[u{:04X}]", c as u32) }).collect()
}
