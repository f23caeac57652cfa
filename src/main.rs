fn main() -> std::process::ExitCode {
    git_internos::cli::main()
}
