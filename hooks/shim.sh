#!/bin/sh
# Installed by git internos; `git internos hooks uninstall` takes it out again.
event=@EVENT@
binary=@BINARY@
has_additions=
status=0
installed=$binary
[ -x "$binary" ] || binary=$(command -v git-internos) || binary=${CARGO_HOME:-$HOME/.cargo}/bin/git-internos

# A hook that was here before runs first. It keeps its name in a directory beside this
# one, with links to its old neighbours, so that whatever it derives from $0 still holds.
kept=${0%/*}.internos
if [ -x "$kept/$event" ]; then
	for neighbour in "${0%/*}"/* "${0%/*}"/.[!.]*; do
		name=${neighbour##*/}
		case $name in pre-commit | pre-merge-commit | post-checkout | *.sample) continue ;; esac
		if [ -e "$kept/$name" ] || [ -L "$kept/$name" ]; then
			continue
		elif [ -L "$neighbour" ]; then
			cp -P "$neighbour" "$kept/$name" 2>/dev/null
		elif [ -e "$neighbour" ]; then
			hooks=${0%/*}
			ln -s "../${hooks##*/}/$name" "$kept/$name" 2>/dev/null
		fi
	done
	if [ "${0##*/}" != "$event" ]; then
		# Another hook is a link to the one that was here.
		[ ! -L "$0" ] || exec "$kept/${0##*/}" "$@"
		# Another tool has renamed this file and calls it, perhaps from the kept hook too.
		[ "$INTERNOS_CHAINED" != "$PWD/$event" ] || exit 0
		export INTERNOS_CHAINED="$PWD/$event"
	fi
	"$kept/$event" "$@"
	status=$?
	# A hook manager may have replaced this file meanwhile. Unless it renamed the file, the shell cannot read on.
	replaced=yes overwritten=
	while read -r line; do
		case $line in "# Installed by git internos;"*) replaced= && break ;; esac
	done 2>/dev/null <"$0"
	if [ -n "$replaced" ] && [ -x "$binary" ]; then
		[ -f "$0.old" ] || overwritten=yes
		"$binary" hooks install --repair
	fi
	[ "$status" = 0 ] || [ "$event" = post-checkout ] || exit "$status"
	[ -z "$overwritten" ] || exec "$binary" hooks run "$event" "$@"
fi

if [ ! -x "$binary" ]; then
	if [ -n "$installed" ] || [ -d workstreams ]; then
		echo "git internos: the git-internos program is gone, so its $event hook was skipped. Install it again, or delete $0" >&2
	fi
elif [ "$event" = post-checkout ]; then
	"$binary" hooks run "$event" "$@"
elif [ -n "$has_additions" ]; then
	"$binary" hooks run "$event" || exit
else
	# The program takes this shell's place, which saves a process, once any lines below have passed.
	internos_binary=$binary internos_dir=$PWD
	trap 'status=$?; [ "$status" = 0 ] || exit "$status"; cd "$internos_dir" && exec "$internos_binary" hooks run @EVENT@' EXIT
fi
[ "$status" = 0 ] || exit "$status"
# End of git internos. Lines added below run too, and are kept.
