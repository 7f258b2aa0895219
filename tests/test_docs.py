"""The commands, code and links that the docs show."""

import json
import re
import shlex
import shutil
from pathlib import Path

import pytest
from support import ROOT, run

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.fixture(autouse=True)
def _beside_the_examples():
    shutil.copytree(ROOT / "examples", "examples")


def blocks(page, language):
    found = re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
    assert found
    return found


def run_commands(page):
    for line in "".join(blocks(page, "sh")).splitlines():
        program, *args = shlex.split(line)
        run(program.removeprefix("lspi-"), *args)


def run_code(page):
    names = {}
    exec("\n".join(blocks(page, "python")), names)
    return names


def score_and_baseline(run_name, score, baseline):
    mean = json.loads(Path("runs", run_name, "metrics.json").read_text())["mean"]
    return mean["test"][score], mean["baselines"][baseline][score]


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_the_tutorial():
    manifests = [Path("examples", name, "graph.toml").read_text() for name in ("library", "churn", "films")]
    assert blocks("tutorial.md", "toml") == manifests
    spend = manifests[1].replace('label = "churned"', 'value = "spend"')
    assert Path("examples/churn/spend.toml").read_text() == spend
    run_commands("tutorial.md")
    f1, own_features = score_and_baseline("library", "macro_f1", "own features")
    assert f1 > own_features + 0.15
    assert len(Path("predictions.csv").read_text().splitlines()) == 241
    assert json.loads(Path("runs/churn/metrics.json").read_text())["mean"]["test"]["roc_auc"] > 0.8
    error, median = score_and_baseline("spend", "mae", "median")
    assert error < 0.9 * median
    recall, popularity = score_and_baseline("films", "recall_at_20", "popularity")
    assert recall > 2 * popularity
    assert Path("runs/library/report.html").exists() and Path("studies/library/ablation.html").exists()


def test_the_commands_page():
    run_commands("commands.md")
    assert Path("p7.parquet").exists()


def test_the_studies_page():
    run_commands("studies.md")
    assert Path("studies/demo/lengths.html").exists()


def test_the_python_page():
    names = run_code("python.md")
    assert names["best"].nnz == 1200 * 5 and len(names["table"]) == 1200


@pytest.mark.pyg
def test_the_pyg_page():
    assert run_code("pyg.md")["logits"].shape == (1200, 3)


def test_no_other_page_has_blocks_to_run():
    runnable = {page.name for page in PAGES if re.search(r"```(sh|python)\n", page.read_text())}
    assert runnable == {"tutorial.md", "commands.md", "studies.md", "python.md", "pyg.md"}


def test_links_lead_to_files_and_headings():
    broken = []
    for page in PAGES:
        for link in re.findall(r"\]\((?!https://)([^)]+)\)", prose(page)):
            name, _, anchor = link.partition("#")
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {link}")
    assert broken == []


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in (ROOT / "docs").glob("*.md") if f"(docs/{page.name}) |" not in readme] == []
