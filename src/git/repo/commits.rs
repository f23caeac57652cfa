//! Commit objects and the commit graph.

use std::collections::{HashMap, HashSet};

use gix::objs::commit::MessageRef;

use super::Repo;
use crate::error::Result;
use crate::git::{BString, ByteSlice, ObjectId, as_path, parse_object_id};

#[derive(Clone, Debug)]
pub struct Commit {
    pub id: ObjectId,
    pub parents: Vec<ObjectId>,
}

impl Commit {
    pub fn is_merge(&self) -> bool {
        self.parents.len() > 1
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Author {
    pub name: BString,
    pub email: BString,
    /// The date in git's stored format: seconds since the epoch and a UTC offset.
    pub date: String,
}

/// The fields of a commit other than its tree, parents and committer.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct CommitMetadata {
    /// `None` means the configured user and the current time.
    pub author: Option<Author>,
    pub message: BString,
    /// The encoding of `message` and `author`; `None` means UTF-8.
    pub encoding: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub struct MessageParts {
    /// The first paragraph.
    pub subject: BString,
    /// The text after the subject, without the trailers.
    pub body: BString,
    /// The trailers, each formatted as `Token: value` on one line.
    pub trailers: Vec<BString>,
}

impl MessageParts {
    pub fn parse(message: &[u8]) -> Self {
        let message = MessageRef::from_bytes(message);
        let subject = message.title.trim().into();
        let (Some(full_body), Some(parsed_body)) = (message.body, message.body()) else {
            return Self { subject, ..Self::default() };
        };
        // The trailer block may also contain other lines, which remain in the body.
        let (text, trailer_block) = full_body.split_at(parsed_body.without_trailer().len());
        let is_trailer = |line: &[u8]| parsed_body.trailers().any(|trailer| line.starts_with(trailer.token));
        let (mut body, mut in_trailer) = (text.to_owned(), false);
        for line in trailer_block.lines_with_terminator() {
            in_trailer = is_trailer(line) || (in_trailer && matches!(line[0], b' ' | b'\t'));
            body.extend(if in_trailer { &[] } else { line });
        }
        let trailers =
            parsed_body.trailers().map(|trailer| [trailer.token.as_bytes(), b": ", &trailer.value].concat().into());
        Self { subject, body: body.trim_end().into(), trailers: trailers.collect() }
    }
}

impl Repo {
    pub fn read_tree_id(&self, commit: ObjectId) -> Result<ObjectId> {
        Ok(self.get_gix()?.find_commit(commit)?.tree_id()?.detach())
    }

    pub fn read_parents(&self, commit: ObjectId) -> Result<Vec<ObjectId>> {
        Ok(self.get_gix()?.find_commit(commit)?.parent_ids().map(gix::Id::detach).collect())
    }

    /// Returns the committer time of `commit`, in seconds since the epoch.
    pub fn read_commit_time(&self, commit: ObjectId) -> Result<i64> {
        Ok(self.get_gix()?.find_commit(commit)?.time()?.seconds)
    }

    /// Returns the author time of `commit`, in seconds since the epoch.
    pub fn read_author_time(&self, commit: ObjectId) -> Result<i64> {
        Ok(self.get_gix()?.find_commit(commit)?.author()?.seconds())
    }

    pub fn read_commit_message(&self, commit: ObjectId) -> Result<String> {
        Ok(self.get_gix()?.find_commit(commit)?.message_raw_sloppy().to_string())
    }

    pub fn read_subject(&self, commit: ObjectId) -> Result<String> {
        Ok(self.read_commit_message(commit)?.lines().next().unwrap_or_default().to_owned())
    }

    pub fn read_commit_metadata(&self, commit: ObjectId) -> Result<CommitMetadata> {
        let commit = self.get_gix()?.find_commit(commit)?;
        let (author, decoded_commit) = (commit.author()?, commit.decode()?);
        Ok(CommitMetadata {
            author: Some(Author { name: author.name.into(), email: author.email.into(), date: author.time.into() }),
            message: decoded_commit.message.into(),
            encoding: decoded_commit.encoding.map(ToString::to_string),
        })
    }

    /// Writes a commit that no ref points to, with the user as committer. It is signed if `commit.gpgSign` is set.
    pub fn write_commit(&self, tree: ObjectId, parents: &[ObjectId], metadata: &CommitMetadata) -> Result<ObjectId> {
        let sign_option = self.read_config_flag("commit.gpgSign")?.filter(|sign_option| *sign_option).map(|_| "-S");
        let parents = parents.iter().flat_map(|parent| ["-p".to_owned(), parent.to_string()]);
        let encoding = format!("i18n.commitEncoding={}", metadata.encoding.as_deref().unwrap_or("UTF-8"));
        let mut git = self
            .build_command()
            .args(["-c", &encoding, "commit-tree"])
            .args(sign_option)
            .args(parents)
            .arg(tree.to_string());
        if let Some(Author { name, email, date }) = &metadata.author {
            git = git.env("GIT_AUTHOR_NAME", as_path(name)).env("GIT_AUTHOR_EMAIL", as_path(email));
            git = git.env("GIT_AUTHOR_DATE", format!("@{date}"));
        }
        parse_object_id(&git.with_input(metadata.message.clone()).read_stdout()?)
    }

    /// The commits reachable from `tip` but not from `excluded_commit`, each after its parents.
    pub fn list_commits_between(&self, excluded_commit: ObjectId, tip: ObjectId) -> Result<Vec<Commit>> {
        self.list_commits(&[excluded_commit], tip)
    }

    /// The commits reachable from `tip` but not from any of `excluded_commits`, each after its parents.
    pub fn list_commits(&self, excluded_commits: &[ObjectId], tip: ObjectId) -> Result<Vec<Commit>> {
        let mut unvisited_parents = HashMap::new();
        for info in self.get_gix()?.rev_walk([tip]).with_hidden(excluded_commits.iter().copied()).all()? {
            let info = info?;
            unvisited_parents.insert(info.id, info.parent_ids.to_vec());
        }
        let mut sorted_commits = Vec::with_capacity(unvisited_parents.len());
        let mut stack = vec![(tip, None)];
        while let Some((id, visited_parents)) = stack.pop() {
            if let Some(parents) = visited_parents {
                sorted_commits.push(Commit { id, parents });
            } else if let Some(parents) = unvisited_parents.remove(&id) {
                stack.push((id, Some(parents.clone())));
                stack.extend(parents.into_iter().rev().map(|parent| (parent, None)));
            }
        }
        Ok(sorted_commits)
    }

    pub fn find_merge_base(&self, commit: ObjectId, other: ObjectId) -> Result<Option<ObjectId>> {
        Ok(self.get_gix()?.merge_base(commit, other)?.map(gix::Id::detach))
    }

    /// All merge bases of `commit` and a hypothetical merge of `others`.
    pub fn list_merge_bases(&self, commit: ObjectId, others: &[ObjectId]) -> Result<Vec<ObjectId>> {
        Ok(self.get_gix()?.merge_bases_many(commit, others)?.into_iter().map(gix::Id::detach).collect())
    }

    /// Whether `ancestor` is reachable from `descendant`. A commit counts as its own ancestor.
    pub fn is_ancestor(&self, ancestor: ObjectId, descendant: ObjectId) -> Result<bool> {
        Ok(ancestor == descendant || self.get_gix()?.is_ancestor(ancestor, descendant)?)
    }

    /// The numbers of commits reachable only from `tip` and only from `other`. As with `git rev-list --count`, skewed
    /// commit dates can raise the counts when there is no commit-graph.
    pub fn count_ahead_behind(&self, tip: ObjectId, other: ObjectId) -> Result<(usize, usize)> {
        let counts = self.get_gix()?.ahead_behind_counts(tip, other, Default::default())?;
        Ok((counts.ahead, counts.behind))
    }

    pub fn is_shallow(&self) -> Result<bool> {
        Ok(self.get_gix()?.is_shallow()?)
    }

    /// The boundary commits of a shallow clone, whose parents are missing.
    pub fn list_shallow_commits(&self) -> Result<HashSet<ObjectId>> {
        Ok(self.get_gix()?.shallow_commits()?.iter().flat_map(|commits| commits.iter().copied()).collect())
    }
}
