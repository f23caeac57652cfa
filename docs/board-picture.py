#!/usr/bin/env python3
"""Draws docs/board.svg from what `git internos` prints on a terminal for a small scratch project."""

import html
import os
import re
import subprocess
import tempfile
from pathlib import Path

SCENE = """
git config --global user.name You; git config --global user.email you@example.com
git init -q -b main shop; cd shop; mkdir src; seq 20 >src/routes.rs; git internos hooks install
git add -A; git commit -qm start
work() { INTERNOS_AGENT=$2; export INTERNOS_AGENT; cd "$(git internos start "$1")"; git internos status --phase "$3" --next "$4"; }
(work auth api build "rotate refresh tokens"; echo login >src/routes.rs; git commit -qam login
 git internos claim src/auth/ --holder "token rotation")
(work checkout web review "answer the review"; git internos status --blockers "needs the payment sandbox key"
 echo cart >src/routes.rs; git commit -qam cart; git internos register; git internos send api --kind question "Who owns routes.rs?")
(cd "$(git internos worktree create docs)"; echo guide >GUIDE.md; git add -A; git commit -qm guide)
git merge -q --squash feat/docs; git commit -qm guide
"""
COLOURS = {"31": "#ff7b72", "32": "#7ee787", "33": "#e3b341", "36": "#79c0ff"}
CELL, ROW, MARGIN = 8.4, 19, 16


def board():
    with tempfile.TemporaryDirectory() as home:
        script = f"({SCENE}) >/dev/null 2>&1; cd shop; stty cols 80 rows 40; git internos"
        # Agents count as live while the process that they name lives.
        env = {"HOME": home, "PATH": os.environ["PATH"], "TERM": "xterm", "CLAUDECODE": "1", "CLAUDE_PID": str(os.getpid())}
        command = ["script", "-qec", script, "/dev/null"]
        return subprocess.run(command, cwd=home, env=env, check=True, capture_output=True, text=True).stdout


def row(number, line):
    spans, column, codes = [], 0, []
    for at, piece in enumerate(re.split(r"\x1b\[([0-9;]*)m", line)):
        if at % 2:
            codes = [] if piece in ("", "0") else codes + piece.split(";")
            continue
        style = "".join(f' fill="{COLOURS[code]}"' for code in codes if code in COLOURS)
        style += ' font-weight="bold"' * ("1" in codes) + ' opacity=".6"' * ("2" in codes)
        for words in re.finditer(r"\S+( \S+)*", piece):
            x = MARGIN + CELL * (column + words.start())
            spans.append(f'<tspan x="{x:.1f}"{style}>{html.escape(words[0])}</tspan>')
        column += len(piece)
    return f'<text y="{MARGIN + ROW * (number + 0.7):.1f}">{"".join(spans)}</text>\n'


lines = ["$ git internos", *board().splitlines()]
width, height = round(2 * MARGIN + 80 * CELL), 2 * MARGIN + ROW * len(lines)
Path(__file__).with_name("board.svg").write_text(
    f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" fill="#e6edf3" font-size="14"\n'
    f' font-family="DejaVu Sans Mono,Menlo,Consolas,monospace">\n<rect width="100%" height="100%" rx="6" fill="#0d1117"/>\n'
    + "".join(row(number, line) for number, line in enumerate(lines) if line.strip())
    + "</svg>\n"
)
