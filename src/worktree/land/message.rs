//! The author and message of a squash commit.

use crate::git::{BString, ByteSlice, CommitMetadata, MessageParts};

/// Combines the commits of the branch `source`, oldest first. The first author stays the author, the others become
/// co-authors, and every trailer is kept. `requested_message` replaces the subjects, and the bodies if it has a body.
pub(super) fn combine_commit_metadata(
    mut commits: Vec<CommitMetadata>,
    source: &str,
    requested_message: Option<&str>,
) -> CommitMetadata {
    if requested_message.is_none() && commits.len() == 1 {
        return commits.remove(0);
    }
    let parts: Vec<MessageParts> = commits.iter().map(|commit| MessageParts::parse(&commit.message)).collect();
    let default_subject = format!("Squash branch '{source}'");
    let mut combined_parts = MessageParts::parse(requested_message.unwrap_or(&default_subject).as_bytes());
    if combined_parts.body.is_empty() && (requested_message.is_none() || parts.iter().any(|part| !part.body.is_empty()))
    {
        combined_parts.body = format_body(&parts);
    }

    let authors: Vec<_> = commits.iter().filter_map(|commit| commit.author.as_ref()).collect();
    let co_authors = authors.iter().filter(|author| !author.email.eq_ignore_ascii_case(&authors[0].email));
    let co_authors = co_authors.map(|author| format!("Co-authored-by: {} <{}>", author.name, author.email).into());
    for trailer in parts.into_iter().flat_map(|part| part.trailers).chain(co_authors) {
        if !combined_parts.trailers.iter().any(|existing_trailer| existing_trailer.eq_ignore_ascii_case(&trailer)) {
            combined_parts.trailers.push(trailer);
        }
    }

    let paragraphs = [combined_parts.subject, combined_parts.body, join_texts(&combined_parts.trailers, "\n")];
    let mut message = join_texts(&paragraphs.into_iter().filter(|text| !text.is_empty()).collect::<Vec<_>>(), "\n\n");
    message.push(b'\n');
    let encoding = commits.iter().find_map(|commit| commit.encoding.clone()).filter(|_| !message.is_utf8());
    CommitMetadata { author: authors.first().map(|author| (*author).clone()), message, encoding }
}

/// Formats `parts` as a list of subjects, each followed by its body.
fn format_body(parts: &[MessageParts]) -> BString {
    if let [single_message] = parts
        && !single_message.body.is_empty()
    {
        return single_message.body.clone();
    }
    let format_item = |part: &MessageParts| match part.body.is_empty() {
        true => [b"* ", &part.subject[..], b"\n"].concat(),
        false => [b"* ", &part.subject[..], b"\n\n", &part.body, b"\n\n"].concat(),
    };
    parts.iter().flat_map(format_item).collect::<Vec<u8>>().trim_end().into()
}

fn join_texts(texts: &[BString], separator: &str) -> BString {
    texts.iter().map(|text| &text[..]).collect::<Vec<_>>().join(separator.as_bytes()).into()
}
