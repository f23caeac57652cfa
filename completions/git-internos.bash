# Completion for `git internos` and `git-internos` in bash, and in git's own wrapper for zsh.

# Prints the candidates for the last argument, ready to be inserted.
__git_internos_candidates() {
	local current=${@: -1} candidate help
	# The shell replaces only what follows the last = or colon.
	local typed=${current%"${current##*[=:]}"}
	git-internos complete-words -- "$@" 2>/dev/null | while IFS=$'\t' read -r candidate help; do
		printf %q "${candidate#"$typed"}"
		case $candidate in */) echo ;; *) echo ' ' ;; esac
	done
}

# Git calls this with the line in $words and the cursor in $cword.
_git_internos() {
	local first=$((${__git_cmd_idx:-1} + 1))
	__gitcomp_direct "$(__git_internos_candidates "${words[@]:$first:$((cword - first))}" "$cur")"
}

__git_internos_main() {
	local cur=$2 words=("${COMP_WORDS[@]}") cword=$COMP_CWORD line
	! declare -F _get_comp_words_by_ref >/dev/null || _get_comp_words_by_ref -n =: cur words cword
	COMPREPLY=()
	while IFS= read -r line; do
		COMPREPLY+=("$line")
	done < <(__git_internos_candidates "${words[@]:1:$((cword - 1))}" "$cur")
}

[ -n "${ZSH_VERSION-}" ] || complete -o nospace -F __git_internos_main git-internos
