//! Creating a session, with a new worktree unless the request names an existing directory.

use std::path::{Path, PathBuf};

use jiff::civil::Date;

use crate::cards::{CardRef, CardStore, NewSessionRequest, RepoName, Session};
use crate::error::{Error, Result};
use crate::git::{BranchName, Repo};
use crate::text::quote_for_shell;
use crate::workspace::{Environment, WorktreeName};
use crate::worktree::{CreateRequest, CreateResult, WorktreeManager};

#[derive(Clone, Debug)]
pub struct SessionRequest {
    pub card: CardRef,
    pub repo: Option<RepoName>,
    pub branch: Option<BranchName>,
    /// An existing directory to use as the worktree. If `None`, a worktree is created.
    pub worktree: Option<PathBuf>,
}

/// Creates a session for `request.card`. If `request.worktree` is `None`, first calls `create_worktree`, through which
/// the front end reports progress. All validation precedes that call.
pub fn create_session(
    environment: &Environment,
    request: &SessionRequest,
    today: Date,
    create_worktree: impl FnOnce(&WorktreeManager, &CreateRequest) -> Result<CreateResult>,
) -> Result<Session> {
    let store = CardStore::from_settings(environment.load_settings()?)?;
    let card = store.find_card(&request.card)?;
    card.require_open_tasks()?;
    if let Some(dir) = &request.worktree {
        return store.create_session(
            &request.card,
            &build_request_for_dir(&environment.cwd.join(dir), request)?,
            today,
        );
    }
    let code_repo = match (&request.repo, card.get_repo()) {
        (None, Some(repo_name)) => {
            environment.select_code_repo(Some(repo_name)).map_err(|error| error.with_context("the card's `repo`"))
        }
        (repo_name, _) => environment.select_code_repo(repo_name.as_ref().map(RepoName::as_str)),
    };
    let code_repo = code_repo.map_err(|error| error.with_hint("or pass an existing directory with --worktree"))?;
    let repo: RepoName = code_repo.name.parse()?;
    store.ensure_session_is_new(&card, &repo)?;
    let new_worktree = create_worktree(
        &super::worktrees::open_recovered_manager(environment)?,
        &CreateRequest {
            repo: Some(code_repo.name),
            branch: request.branch.clone(),
            default_branch: format!("feat/{}", card.get_file_stem()).parse().ok(),
            ..CreateRequest::from_name(WorktreeName::from_text(&format!("{}-{repo}", card.get_id())))
        },
    )?;
    let retry_hint = format!(
        "the worktree was created; run the command again with --worktree {}",
        quote_for_shell(&new_worktree.path)
    );
    let new_session = NewSessionRequest { repo, branch: Some(new_worktree.branch), worktree: new_worktree.path };
    store.create_session(&request.card, &new_session, today).map_err(|error| error.with_hint(retry_hint))
}

/// Builds the request for a session in the existing directory `dir`. Names that `request` omits are taken from git.
fn build_request_for_dir(dir: &Path, request: &SessionRequest) -> Result<NewSessionRequest> {
    let worktree = dir.canonicalize().ok().filter(|dir| dir.is_dir()).ok_or_else(|| {
        Error::failed(format!("the worktree {} does not exist", dir.display()))
            .with_hint("correct the path, or omit --worktree to create a worktree")
    })?;
    let checkout = Repo::discover(&worktree).ok().flatten();
    let checkout_root = checkout.as_ref().map_or_else(|| worktree.clone(), |checkout| checkout.get_top_dir());
    let parse_dir_name = || checkout_root.file_name().unwrap_or_default().to_string_lossy().parse();
    Ok(NewSessionRequest {
        repo: request.repo.clone().map_or_else(parse_dir_name, Ok)?,
        branch: request.branch.clone().or_else(|| checkout?.find_working_branch()),
        worktree,
    })
}
