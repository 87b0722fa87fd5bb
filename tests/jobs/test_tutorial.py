"""The commands of docs/tutorial.md."""

import contextlib
import runpy

from recipes import ROOT, run_recipe


def test_the_tutorial_runs_and_its_account_is_the_one_shown(tmp_path):
    with contextlib.chdir(tmp_path):
        runpy.run_path(ROOT / "examples" / "tutorial_files.py")
    sections = ("Train", "Check it", "Read its answers", "Use it")
    training, checking, reading, using = (
        run_recipe(title, tmp_path, page="tutorial.md") for title in sections
    )
    page = (ROOT / "docs" / "tutorial.md").read_text(encoding="utf-8")
    account = page.split("what it made of it.")[1].split("```")[1].strip()
    assert all(line in training[0].err for line in account.splitlines())
    assert "second minus first" in checking[-1].out
    assert "Alien (1979)" in reading[0].out
    assert using[-1].out.count("ann ") == 3
