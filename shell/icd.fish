function icd --description 'Change into a worktree of git internos; -c creates it if there is none'
    set -l create
    set -l dir
    if contains -- "$argv[1]" -c --create
        set create 1
        set -e argv[1]
    end
    if test -z "$argv[1]"; or string match -q -- '-*' "$argv[1]"
        echo 'usage: icd [-c] NAME [OPTION...]' >&2
        return 2
    end
    if test -z "$create"
        set dir (command git internos worktree path $argv); or return
    else if not set dir (command git internos worktree path $argv[1] 2>/dev/null)
        set dir (command git internos worktree create $argv); or return
    end
    cd (string join \n -- $dir | string collect)
end

complete -c icd -f -a '(command git internos complete-words -- worktree path "" 2>/dev/null)'
complete -c icd -s c -l create -d 'Create it if there is none'
