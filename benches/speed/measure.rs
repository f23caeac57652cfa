//! Interleaves the runs of commands, so that drift in machine speed affects all equally, and reports medians.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

pub const BINARY: &str = env!("CARGO_BIN_EXE_git-internos");

/// Whether the current suite's table header has been printed.
static HAS_PRINTED_HEADER: AtomicBool = AtomicBool::new(false);

/// A temporary directory with its own `HOME`.
pub struct Bench {
    pub root: PathBuf,
    _guard: tempfile::TempDir,
}

/// One side of a comparison. `prepare` does the untimed setup for a round and returns the command to time.
pub struct Candidate<'a> {
    label: String,
    prepare: Box<dyn FnMut(usize) -> Command + 'a>,
    /// The file that `prepare` sets as the command's standard input.
    input: Option<PathBuf>,
}

impl<'a> Candidate<'a> {
    pub fn new(label: &str, prepare: impl FnMut(usize) -> Command + 'a) -> Self {
        Self { label: label.to_owned(), prepare: Box::new(prepare), input: None }
    }

    pub fn with_stdin(self, input: PathBuf) -> Self {
        Self { input: Some(input), ..self }
    }
}

/// Returns the wall-clock time of `command`, which must succeed.
pub fn measure_duration(mut command: Command) -> Duration {
    command.stdout(Stdio::null()).stderr(Stdio::piped());
    let start = Instant::now();
    let output = command.output().unwrap();
    let elapsed = start.elapsed();
    assert_eq!(output.status.code(), Some(0), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    elapsed
}

/// Returns the peak resident memory of `command` in MB, or `None` if GNU time is not installed.
pub fn measure_peak_memory(command: &Command, input: Option<&Path>) -> Option<f64> {
    let mut time_command = Command::new("/usr/bin/time");
    time_command.args(["-f", "\n%M"]).arg(command.get_program()).args(command.get_args());
    time_command.current_dir(command.get_current_dir()?);
    time_command.env_clear().envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    time_command.stdin(input.map_or_else(Stdio::null, |input| fs::File::open(input).unwrap().into()));
    let output = time_command.stdout(Stdio::null()).output().ok()?;
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{command:?}: {stderr}");
    Some(stderr.lines().last()?.parse::<f64>().ok()? / 1024.0)
}

/// The performance target, relative to the peer's time.
#[derive(Clone, Copy)]
pub enum PerformanceTarget {
    /// At least this many times as fast as the peer.
    MinSpeedup(f64),
    /// At most this many times the peer's time.
    MaxRatio(f64),
    /// No target: the ratio is only informational.
    None,
}

/// Whether a tool's own cache exists when a run starts. Files remain in the page cache in both states.
#[derive(Clone, Copy)]
pub enum CacheState {
    Cold,
    Warm,
}

impl CacheState {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Cold => "cold",
            Self::Warm => "warm",
        }
    }

    /// If the state is cold, deletes the caches of `git-internos` and worktrunk in `repo`.
    pub fn apply(self, repo: &Path) {
        if let Self::Cold = self {
            for cache_dir in [".git/internos/cache", ".git/wt/cache"] {
                let _ = fs::remove_dir_all(repo.join(cache_dir));
            }
        }
    }
}

impl Bench {
    pub fn start(suite: &str) -> Self {
        let guard = tempfile::Builder::new().prefix("internos-bench").tempdir().unwrap();
        let bench = Self { root: guard.path().canonicalize().unwrap(), _guard: guard };
        let config = "[user]\nname = Bench\nemail = bench@example.com\n[init]\ndefaultBranch = main\n[gc]\nauto = 0\n[maintenance]\nauto = false\n";
        write_file(&bench.root.join("home/.gitconfig"), config);
        println!("\n### {suite}\n");
        HAS_PRINTED_HEADER.store(false, Ordering::Relaxed);
        bench
    }

    /// Builds the command `command_line` to run in `dir`, with a cleared environment and `git-internos` on `PATH`.
    pub fn build_command(&self, dir: &Path, command_line: &str) -> Command {
        let argv = shlex::split(command_line).unwrap();
        // Resolve the program here, so that no measurement includes a `PATH` search.
        let mut command = Command::new(find_program(&argv[0]).unwrap_or_else(|| argv[0].clone().into()));
        command.args(&argv[1..]).current_dir(dir).stdin(Stdio::null()).env_clear();
        command
            .env("PATH", std::env::join_paths(list_search_dirs()).unwrap())
            .env("HOME", self.root.join("home"))
            .env("LC_ALL", "C.UTF-8");
        command
    }

    /// As [`Self::build_command`], with the environment of a Claude Code agent.
    pub fn build_agent_command(&self, dir: &Path, command_line: &str) -> Command {
        let mut command = self.build_command(dir, command_line);
        command.env("CLAUDE_CODE_SESSION_ID", "bench").env("CLAUDE_PID", std::process::id().to_string());
        command
    }

    /// Runs the setup command `command_line`, which must succeed, and returns its stdout.
    pub fn run_setup(&self, dir: &Path, command_line: &str) -> String {
        let output = self.build_command(dir, command_line).output().unwrap();
        assert!(output.status.success(), "{command_line}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).trim_end().to_owned()
    }

    /// Creates the repository `name` with one commit.
    pub fn create_repo(&self, name: &str) -> PathBuf {
        let repo = self.root.join(name);
        write_file(&repo.join("README.md"), "readme\n");
        for step in ["git init -q", "git add .", "git commit -qm start"] {
            self.run_setup(&repo, step);
        }
        repo
    }

    /// Returns a candidate that runs the same command in every round.
    pub fn build_candidate<'a>(&'a self, dir: &'a Path, command_line: &'a str) -> Candidate<'a> {
        Candidate::new(command_line, move |_| self.build_command(dir, command_line))
    }

    /// As [`Self::build_candidate`]. Applies `cache_state` before every round.
    pub fn build_cache_candidate<'a>(
        &'a self,
        repo: &'a Path,
        command_line: &'a str,
        cache_state: CacheState,
    ) -> Candidate<'a> {
        Candidate::new(command_line, move |_| {
            cache_state.apply(repo);
            self.build_command(repo, command_line)
        })
    }

    /// Returns the baseline that measures git's startup time.
    pub fn build_baseline<'a>(&'a self, dir: &'a Path) -> Candidate<'a> {
        self.build_candidate(dir, "git rev-parse HEAD")
    }

    /// Prints a row for each of `peers`. Round 0 is a warm-up; round `round_count + 1` measures the memory of
    /// `candidate`.
    pub fn compare_candidates(
        &self,
        label: &str,
        round_count: usize,
        candidate: Candidate,
        peers: Vec<(Candidate, PerformanceTarget)>,
    ) {
        let (peers, targets): (Vec<_>, Vec<_>) = peers.into_iter().unzip();
        let mut candidates: Vec<Candidate> = std::iter::once(candidate).chain(peers).collect();
        let mut samples = vec![Vec::new(); candidates.len()];
        for round in 0..=round_count {
            for offset in 0..candidates.len() {
                let index = (offset + round) % candidates.len();
                let elapsed = measure_duration((candidates[index].prepare)(round));
                samples[index].extend((round > 0).then_some(elapsed));
            }
        }
        let memory = measure_peak_memory(&(candidates[0].prepare)(round_count + 1), candidates[0].input.as_deref());
        let medians: Vec<Duration> = samples.into_iter().map(compute_median).collect();
        for ((peer, time), target) in candidates.iter().zip(&medians).skip(1).zip(targets) {
            print_row(label, medians[0], memory, (&peer.label, *time), target);
        }
    }
}

/// Prints one row, for an operation that [`Bench::compare_candidates`] cannot time.
pub fn print_row(
    label: &str,
    candidate_time: Duration,
    megabytes: Option<f64>,
    (peer, peer_time): (&str, Duration),
    target: PerformanceTarget,
) {
    if !HAS_PRINTED_HEADER.swap(true, Ordering::Relaxed) {
        println!("| Operation | Time | Memory | Peer | Peer time | Ratio | Target |\n|---|--:|--:|---|--:|---|---|");
    }
    let time_ratio = candidate_time.as_secs_f64() / peer_time.as_secs_f64();
    let format_result = |is_met: bool| if is_met { "met" } else { "**missed**" };
    let (ratio, target) = match target {
        PerformanceTarget::MinSpeedup(factor) => (
            format!("{:.2}x as fast", 1.0 / time_ratio),
            format!("{factor}x, {}", format_result(1.0 / time_ratio >= factor)),
        ),
        PerformanceTarget::MaxRatio(factor) => {
            (format!("{time_ratio:.2}x its time"), format!("{factor}x, {}", format_result(time_ratio <= factor)))
        }
        PerformanceTarget::None => (format!("{time_ratio:.2}x its time"), String::new()),
    };
    let memory = megabytes.map(|megabytes| format!("{megabytes:.0} MB")).unwrap_or_default();
    let (candidate_time, peer, peer_time) =
        (format_milliseconds(candidate_time), peer.replace('|', "\\|"), format_milliseconds(peer_time));
    println!("| {label} | {candidate_time} | {memory} | `{peer}` | {peer_time} | {ratio} | {target} |");
}

/// Prints the row that replaces the comparisons with `peer`, a program that is not on `PATH`.
pub fn print_missing_peer(peer: &str) {
    println!("| `{peer}` is not on PATH, so its rows are omitted | | | | | | |");
}

pub fn format_milliseconds(time: Duration) -> String {
    format!("{:.*} ms", if time.as_millis() < 100 { 2 } else { 0 }, time.as_secs_f64() * 1000.0)
}

pub fn compute_median(mut samples: Vec<Duration>) -> Duration {
    samples.sort();
    samples[samples.len() / 2]
}

pub fn write_file(path: &Path, content: impl AsRef<[u8]>) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
}

pub fn find_program(name: &str) -> Option<PathBuf> {
    list_search_dirs().map(|dir| dir.join(name)).find(|path| path.is_file())
}

fn list_search_dirs() -> impl Iterator<Item = PathBuf> {
    let inherited_dirs: Vec<PathBuf> = std::env::split_paths(&std::env::var_os("PATH").unwrap()).collect();
    Path::new(BINARY).parent().map(Path::to_owned).into_iter().chain(inherited_dirs)
}
