#!/bin/sh
# Hook watcher of git internos; `git internos hooks uninstall` takes it out again.
# Lefthook renames a hook to EVENT.old when it installs its own.
binary=@BINARY@
[ -x "$binary" ] || binary=$(command -v git-internos) || exit 0
for event in pre-commit pre-merge-commit post-checkout; do
	[ -f "${0%/*}/$event.old" ] && grep -q '^# Installed by git internos;' "${0%/*}/$event.old" || continue
	"$binary" hooks install --repair >&2
	# At commit-msg, git has already run the replacement, so this commit has not been checked.
	[ "${0##*/}" != commit-msg ] || [ "$event" = post-checkout ] || exec "$binary" hooks run "$event"
	break
done
