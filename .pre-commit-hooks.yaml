- id: internos
  name: git internos
  description: Refuse bloated STATUS.md and MEMORY.md files, and paths that another agent has claimed.
  entry: git-internos hooks run pre-commit
  language: rust
  pass_filenames: false
  always_run: true
  stages: [pre-commit, pre-merge-commit]
- id: internos-system
  name: git internos
  description: The same, with the git-internos that is already on PATH.
  entry: git-internos hooks run pre-commit
  language: system
  pass_filenames: false
  always_run: true
  stages: [pre-commit, pre-merge-commit]
