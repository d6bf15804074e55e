"""The physics plots, of scores whose numbers are written here."""

import json
import sys
import tarfile
from xml.etree import ElementTree

import numpy as np
import pytest
from trkmpi import cli, plots
from trkmpi.runs import Run


def score_with(tables, **sample):
    empty = {name: [] for name in ("losses", "passes", "rates_by_pt", "resolutions", "pulls", "p_values")}
    return {**empty, "sample": {"pt_min": 0.5, **sample}, **tables}


def efficiencies(label, *bins):
    rows = [{"from": low, "to": low + 1, "particles": particles, "found": found} for low, particles, found in bins]
    return Run(label, score_with({"rates_by_eta": rows}))


def gun_score():
    bins = [{"from": 0.5, "to": 3, "at": 1}, {"from": 3, "to": 20, "at": 10}]
    widths = [{"tracks": 100, "d0": d0, "d0_error": d0 / 10} for d0 in (0.08, 0.02)]
    by_pt = [place | width for place, width in zip(bins, widths, strict=True)]
    by_eta = [row | {"from": 0, "to": 1, "gun_pt": row["at"]} for row in by_pt]
    tables = {"resolutions_by_pt": by_pt, "resolutions_by_eta": by_eta[:1], "resolutions_by_pt_and_eta": by_eta}
    return score_with({"rates_by_pt": bins, **tables}, gun_momenta=2)


def points(axes, series=0):
    """x, y, and the ends of the vertical error bar, for each point."""
    marks, _, (_, bars) = [each for each in axes.containers if hasattr(each, "has_yerr")][series]
    return np.column_stack([marks.get_xydata(), np.array(bars.get_segments())[:, :, 1]])


def run_command(monkeypatch, *arguments):
    monkeypatch.setattr(sys, "argv", ["trkmpi-plot", *map(str, arguments)])
    cli.main()


def test_an_efficiency_has_wilson_s_interval_and_a_thin_bin_is_left_out():
    figure = plots.efficiency(efficiencies("a", (0, 99, 99), (1, 9, 5), (2, 24, 12)), against="eta")
    np.testing.assert_allclose(points(figure.axes[0]), [[0.5, 100, 99, 100], [2.5, 50, 40, 60]])
    assert figure.get_figwidth() == 3.4


def test_a_ratio_is_to_the_first_run_in_the_bins_that_both_have():
    runs = [efficiencies("a", (0, 20, 20), (1, 20, 0), (2, 20, 16)), efficiencies("b", (1, 20, 5), (2, 24, 12))]
    ((x, *ratio),) = points(plots.efficiency(runs, against="eta", ratio=True).axes[1])
    assert 2 < x < 3 and ratio == pytest.approx([50 / 80, 40 / 80, 60 / 80])
    with pytest.raises(ValueError, match="needs two runs"):
        plots.efficiency(runs[0], against="eta", ratio=True)


def test_a_gun_s_points_stand_at_its_momenta_and_each_has_a_curve_against_eta():
    against_pt, against_eta = plots.resolutions(Run("gun", gun_score()), "d0").axes
    np.testing.assert_allclose(points(against_pt), [[1, 80, 72, 88], [10, 20, 18, 22]])
    np.testing.assert_allclose([points(against_eta, n)[0] for n in (0, 1)], [[0.5, 80, 72, 88], [0.5, 20, 18, 22]])


def test_pulls_are_densities_on_a_log_scale():
    pull = {"tracks": 200, "median": 0, "width": 1, "histogram": [0] * 19 + [150, 49] + [0] * 18 + [1]}
    (axes,) = plots.pulls(Run("a", score_with({"pulls": [pull | {"parameter": "z0"}]})), "z0").axes
    density = axes.patches[0].get_data().values
    assert axes.get_yscale() == "log" and density[19] == 3 and axes.get_ylim()[0] < density[-1] == 0.02


def test_vector_files_keep_labels_and_the_selection_as_text(tmp_path):
    labels = ["_first", r"$\nosuch$ <b>"]
    for number, species in enumerate(["muon", "pion"]):
        selection = {"selection": {"species": species, "collision": "hard"}}
        (tmp_path / f"{number}.json").write_text(json.dumps(gun_score() | selection))
    figure = plots.resolutions({label: tmp_path / f"{n}.json" for n, label in enumerate(labels)}, "d0", "pt")
    figure.savefig(tmp_path / "plot.svg")
    figure.savefig(tmp_path / "plot.pdf")
    texts = [element.text for element in ElementTree.parse(tmp_path / "plot.svg").iterfind(".//{*}text")]
    assert {"hardest collision", f"{labels[0]}, muons", f"{labels[1]}, pions"} <= set(texts)
    pdf = (tmp_path / "plot.pdf").read_bytes()
    assert b"/FontFile2" in pdf and b"/Type3" not in pdf and b"/Subtype /Image" not in pdf


def test_the_command_writes_each_panel_in_each_format(monkeypatch, tmp_path):
    score = tmp_path / "score.json"
    rows = [{"from": 0, "to": 1, "tracks": 20, "hits": 12, "hits_error": 0.1}]
    score.write_text(json.dumps(score_with({"hits_by_pt": rows, "hits_by_eta": rows})))
    options = "--only", "hits", "--single", "--ratio", "--format", "pdf", "--format", "svg"
    run_command(monkeypatch, "plots", score, score, *options, "-o", tmp_path / "plots")
    expected = [f"hits-vs-{axis}.{kind}" for axis in ("eta", "pt") for kind in ("pdf", "svg")]
    assert sorted(path.name for path in (tmp_path / "plots").iterdir()) == expected


def test_a_score_of_the_first_version_is_drawn_with_what_it_has(root, monkeypatch, tmp_path):
    with tarfile.open(root / "tests/releases/0.1.0.tar.gz") as archive:
        member = next(each for each in archive if each.name.endswith("score.json"))
        (path := tmp_path / "old.json").write_bytes(archive.extractfile(member).read())
    run = Run.load(path)
    assert plots.available([run]) == ["efficiency", "fakes", "resolutions", "angles", "pulls", "p-values"]
    widths = [1000 * row["qop"] for row in run.score["resolutions_by_pt"] if row["tracks"] >= plots.MIN_TRACKS]
    assert widths and list(points(plots.resolutions(path, against="pt").axes[0])[:, 1]) == widths
    with pytest.raises(SystemExit, match="no score has `holes`"):
        run_command(monkeypatch, "plots", path, "--only", "holes", "-o", tmp_path)


def test_the_vertex_plot_has_bars_only_for_runs_with_vertices():
    counts = {"reconstructable": 9, "found": 8, "clean": 5, "whole": 4, "merged": 2, "split": 1, "fake": 0}
    runs = [Run("new", {"vertices": {**counts, "track_share": 0.75, "wrong_share": 0.2}}), Run("old", {})]
    kinds, shares = plots.vertices(runs).axes
    assert [label.get_text().replace("-\n", "") for label in kinds.get_xticklabels()] == list(counts)
    assert list(kinds.containers[0].datavalues) == list(counts.values())
    assert np.isnan(kinds.containers[1].datavalues).all()
    assert shares.containers[0].datavalues == pytest.approx([75, 20, 5])
    assert "vertices" in plots.available(runs) and "vertices" not in plots.available(runs[1:])
    with pytest.raises(ValueError, match="no score has figures of vertices"):
        plots.vertices(runs[1:])
