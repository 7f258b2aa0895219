"""What the commands print by default and with `--verbose`."""

import json
import logging
import re
from dataclasses import fields
from types import SimpleNamespace

import click
import pytest
from click.testing import CliRunner
from lspi_cli import progress
from lspi_cli.console import Command
from support import built, one_subject, run

from lspi_model import TrainSettings
from lspi_model.runs.score_tables import build_main_tables
from lspi_prep import DegreeSummary, LspiError
from lspi_prep.paths.statistics import suggest_top_t
from lspi_prep.reporting import log


def test_build_prints_the_source_then_the_statistics_then_the_file(demo):  # `demo` has compiled the kernels
    lines = run("prep", "build", "--dataset", "demo").output.splitlines()
    first_words = [line.split()[0] for line in lines if not line.startswith((" ", "─"))]
    assert first_words == ["Read", "Path", "PAP", "PAPAP", "PSP", "Suggested", "Wrote"]


@pytest.mark.parametrize("arguments", [("--verbose", "build"), ("build", "--verbose"), ("build", "-v")])
def test_verbose_build_also_prints_each_stage_and_the_summaries(arguments):
    output = run("prep", *arguments, "--dataset", "demo").output
    assert "\nMeasuring PAP\n" in output and "\n  PAP: 1 dense column from count\n" in output
    assert output.splitlines()[-1].startswith("Wrote artifacts/demo.h5 (")


def test_train_prints_scores_and_paths_and_only_verbose_prints_the_other_tables(demo):
    output = run("train", demo, "--out", "run").output
    assert re.findall(r"^(\w+).*\n─", output, re.MULTILINE) == ["Part", "Path"]
    assert "baseline: own features" in output and output.splitlines()[-1] == "Saved the run in run"
    output = run("train", demo, "--out", "verbose-run", "--verbose").output
    assert re.findall(r"^(\w+).*\n─", output, re.MULTILINE) == ["Part", "Class", "SVM", "Clusters", "Path"]
    assert "Training seed 0" in output


def test_train_reports_the_time_of_the_whole_run(demo, monkeypatch):
    monkeypatch.setattr("lspi_cli.train.time", SimpleNamespace(perf_counter=iter([100, 161.5]).__next__))
    stdout = run("train", demo, "--model", "trees").stdout
    assert stdout.splitlines()[0] == "Trained trees on demo (synthetic) in 61.5 s, seed 0" and "epochs" not in stdout


def build_path_table(**scores):
    scores["baselines"] = {}
    (table,) = build_main_tables({"mean": scores, "std": scores, "runs": [{}]})
    return table


def test_the_main_path_table_has_the_five_greatest_importances():
    importance = {"a": 0.1, "b": 0.6, "c": -0.9, "d": 0.3, "e": 0.2, "f": 0.5, "g": 0.4}
    table = build_path_table(attention=dict.fromkeys(importance, 1 / 7), importance=importance)
    assert table.headings == ["Path", "Importance"] and table.note == "--verbose lists all 7."
    assert table.rows == [["b", "0.6000"], ["f", "0.5000"], ["g", "0.4000"], ["d", "0.3000"], ["e", "0.2000"]]


def test_the_main_path_table_omits_zero_importance_and_falls_back_to_attention():
    assert build_path_table(importance={"a": 1e-6, "b": 0.25, "c": -0.1}).rows == [["b", "0.2500"]]
    table = build_path_table(attention={"a": 0.25, "b": 0.75}, importance={})
    assert table == (["Path", "Attention"], [["b", "0.7500"], ["a", "0.2500"]], "")


@pytest.mark.parametrize(("fails", "last_lines"), [(False, []), (True, ["Error: no column"])])
def test_warnings_are_printed_once_after_the_other_output(fails, last_lines):
    @click.command(cls=Command)
    def command():
        log.warning("a \x1b[2J leak")
        log.debug("a detail")
        log.info("a step")
        log.warning("a \x1b[2J leak")
        click.echo("a table")
        if fails:
            raise LspiError("no column")

    lines = CliRunner().invoke(command).output.splitlines()
    assert lines == ["a step", "a table", r"Warning: a \x1b[2J leak", *last_lines]


def test_progress_without_a_terminal_is_a_line_every_thirty_seconds(monkeypatch, caplog):
    calls = [(1, "A", 0), (2, "A", 100), (3, "B", 0), (20, "B", 10), (30, "B", 20), (59, "B", 50), (70, "C", 0)]
    clock = iter([0, *(seconds for seconds, _, _ in calls)])
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=clock.__next__))
    with caplog.at_level(logging.INFO, "lspi"), progress.show_progress() as report_progress:
        for _, stage, done in calls:
            report_progress(stage, done, 100)
    assert caplog.messages == ["B: 20 of 100, about 0:01:20 left", "C: 0 of 100"]


def test_train_help_lists_each_setting_once_with_the_research_switches_last():
    sections = re.split(r"^(\w[\w ]*):\n", run("train", "--help").stdout, flags=re.MULTILINE)[1:]
    flags = {
        heading: re.findall(r"^  (?:-\w, )?--([\w-]+)", body, re.MULTILINE)
        for heading, body in zip(sections[::2], sections[1::2], strict=True)
    }
    assert list(flags) == ["Options", "Scores and saved files", "Network size and optimiser", "Research switches"]
    assert flags["Options"][:3] == ["out", "model", "runs"] and "attention-floor" in flags["Research switches"]
    all_flags = [flag for section in flags.values() for flag in section]
    setting_flags = [setting.name.replace("top_t", "T").replace("_", "-") for setting in fields(TrainSettings)]
    assert [flag for flag in setting_flags if all_flags.count(flag) != 1] == []


@pytest.mark.parametrize(
    ("mean", "median", "node_count", "expected"),
    [
        (0.2, 0, 10, 1),
        (1079.43, 811, 4019, 945),
        (1885.82, 2034, 2614, 1000),
        (577_000, 631_862, 736_000, 135),
        (577_000, 631_862, 50_000_000, 100),
        (30, 20, 50_000_000, 25),
    ],
)
def test_suggest_top_t_is_the_capped_midpoint_of_mean_and_median(mean, median, node_count, expected):
    assert suggest_top_t(DegreeSummary(0, mean, 0, median, 0), node_count) == expected


def test_stats_suggests_no_t_that_would_keep_every_neighbor():
    built(one_subject(30), metapaths=["PSP"], top_t=2).close()
    stdout = run("prep", "stats", "built.h5").stdout
    assert "large" in stdout and "Suggested" not in stdout


def test_stats_marks_a_capped_suggestion():
    built(one_subject(3000), metapaths=["PSP"], top_t=2).close()
    assert run("prep", "stats", "built.h5").stdout.endswith(": 1,000 (capped) for PSP.\n")
    (row,) = json.loads(run("prep", "stats", "built.h5", "--format", "json").stdout)
    assert (row["median_degree"], row["suggested_t"]) == (3000, 1000)
