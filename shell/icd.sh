# icd [-c] NAME [OPTION...]: change into a worktree of git internos; -c creates it if there is none.
icd() {
	local create='' dir=''
	case ${1-} in -c | --create) create=1 && shift ;; esac
	case ${1-} in '' | -*)
		echo 'usage: icd [-c] NAME [OPTION...]' >&2
		return 2
		;;
	esac
	if [ -z "$create" ]; then
		dir=$(command git internos worktree path "$@") || return
	elif ! dir=$(command git internos worktree path "$1" 2>/dev/null); then
		dir=$(command git internos worktree create "$@") || return
	fi
	cd -- "$dir" || return
}

_icd() {
	local name
	COMPREPLY=()
	while IFS=$'\t' read -r name _; do
		if [ -n "${ZSH_VERSION-}" ]; then compadd -- "$name"; else COMPREPLY+=("$name"); fi
	done < <(command git internos complete-words -- worktree path "${2-}" 2>/dev/null)
}

if [ -z "${ZSH_VERSION-}" ]; then
	complete -F _icd icd
elif command -v compdef >/dev/null; then
	compdef _icd icd
fi
