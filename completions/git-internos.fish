# Completion for `git internos` and `git-internos` in fish.

function __git_internos_candidates
    set -l words (commandline --tokenize --current-process --cut-at-cursor)
    set -l command (contains --index -- internos $words; or echo 1)
    string match --quiet -- '*git-internos' $words[1]; and set command 1
    set --erase words[1..$command]
    set -l current (commandline --current-token --cut-at-cursor)
    git-internos complete-words -- $words "$current" 2>/dev/null
end

complete --command git-internos --no-files --arguments '(__git_internos_candidates)'
# Fish's git completion forwards to the rule above, except in 3.6.0.
complete --command git --no-files --condition '__fish_git_using_command internos' --arguments '(__git_internos_candidates)'
