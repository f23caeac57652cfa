#!/bin/sh
# Runs the main job in a scratch repository with a scratch HOME, and deletes both.
# With an argument, the repository is a clone of that one.
set -eu
PATH=$PATH:${CARGO_HOME:-$HOME/.cargo}/bin
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
if [ $# = 0 ]; then git init -q -b main "$scratch/shop"; else git clone -q "$1" "$scratch/shop"; fi
export HOME="$scratch"
unset XDG_CONFIG_HOME XDG_DATA_HOME XDG_STATE_HOME
git config --global user.name You
git config --global user.email you@example.com
cd ~/shop
[ $# != 0 ] || git commit -q --allow-empty -m 'Start the shop'
# Nothing is pushed, so the work lands here.
[ $# = 0 ] || git remote remove origin

step() {
	printf '\n$ %s\n' "$1"
	eval "$1"
}

step 'git internos init'
step 'git internos workstream create auth --thread-id discord:42 --goal "Fix login"'
step 'git status --short --branch'
step 'cd "$(git internos worktree create login --workstream auth)"'
step 'git internos checkpoint --phase build --next "write the test" --commit'
step 'git checkout feat/login'
step 'printf "tried fix %s\n" 1 2 3 4 5 6 >>"$(git internos resolve)/STATUS.md"'
step 'echo check_password >login.sh && git add login.sh'
step '! git commit -qm "Check the password"'
step 'git internos tidy && git commit -qm "Check the password"'
step 'cd ~/shop && git internos worktree prune --yes'
step 'git merge -q --no-edit feat/login'
step 'git internos worktree prune --yes'
