"""`trkmpi export` on files whose answers are known."""

import pandas as pd
import pytest
from handmade import write_events, write_tracks

TRACKS = ["00", "000000", "1122"]

# As ACTS's CsvTrackWriter and CsvTrackParameterWriter write them.
TRACK_COLUMNS = """track_id seed_id particleId nStates nMajorityHits nMeasurements nOutliers nHoles nSharedHits chi2 ndf
chi2/ndf pT eta phi truthMatchProbability good/duplicate/fake Hits_ID Measurements_ID"""
PARAMETER_COLUMNS = """trackId d0 z0 phi theta qop var_d0 var_z0 var_phi var_theta var_qop
cov_d0z0 cov_d0phi cov_d0theta cov_d0qop cov_z0d0 cov_z0phi cov_z0theta cov_z0qop cov_phid0 cov_phiz0 cov_phitheta
cov_phiqop cov_thetad0 cov_thetaz0 cov_thetaphi cov_thetaqop cov_qopd0 cov_qopz0 cov_qopphi cov_qoptheta"""


@pytest.fixture
def files(tmp_path):
    return write_events(tmp_path / "events.h5", (7, 8)), write_tracks(tmp_path / "out.h5", [TRACKS, []], (7, 8))


def test_acts_files_have_its_columns(trkmpi, files, tmp_path):
    trkmpi("export", "acts", *files, tmp_path / "csv")
    tracks = pd.read_csv(tmp_path / "csv/event000000007-tracks.csv")
    assert list(tracks) == TRACK_COLUMNS.split()
    assert list(tracks["good/duplicate/fake"]) == ["duplicate", "good", "fake"]
    assert list(tracks.particleId[:2]) == [2**60] * 2
    assert list(tracks.nSharedHits) == [2, 2, 0]
    assert list(tracks.iloc[2, 3:16]) == pytest.approx([5, 2, 4, 0, 1, 0, 3.5, 7, 0.5, 0.7, 0, 0, 0.5], abs=1e-6)
    assert tracks.Hits_ID[2] == tracks.Measurements_ID[2] == "[1,4,8,11,]"

    parameters = pd.read_csv(tmp_path / "csv/event000000007-track_parameters.csv")
    assert list(parameters) == PARAMETER_COLUMNS.split()
    chosen = parameters.loc[1, ["trackId", "z0", "qop", "var_theta", "cov_z0theta", "cov_thetaz0", "cov_qopd0"]]
    assert list(chosen) == pytest.approx([1, -3, 0.5, 2, 0.5, 0.5, 0.7])
    assert pd.read_csv(tmp_path / "csv/event000000008-tracks.csv").empty


def test_acts_files_need_no_truth_and_replace_nothing_unasked(trkmpi, files, tmp_path):
    trkmpi("export", "acts", *files, tmp_path)
    assert "--force" in trkmpi("export", "acts", files[1], tmp_path, status=1).stderr
    trkmpi("export", "acts", "--force", files[1], tmp_path, ranks=2)
    assert set(pd.read_csv(tmp_path / "event000000007-tracks.csv")["good/duplicate/fake"]) == {"unknown"}


def test_a_submission_has_every_hit_once_with_its_longest_track(trkmpi, files, tmp_path):
    trkmpi("export", "trackml", *files, tmp_path / "submission.csv")
    assert pd.read_csv(tmp_path / "submission.csv").to_dict("list") == {
        "event_id": [7] * 18 + [8] * 18,
        "hit_id": [*range(101, 119)] * 2,
        "track_id": [2] * 6 + [3, 3, 0, 0, 0, 0] + [0, 0, 3, 3, 0, 0] + [0] * 18,
    }


def test_events_that_share_an_id_are_exported_one_input_at_a_time(trkmpi, tmp_path):
    out = write_tracks(tmp_path / "out.h5", [TRACKS, TRACKS[:1]], ids=(7, 7), inputs=[0, 1], entries=[0, 0])
    assert "both have an event 7" in trkmpi("export", "acts", "--force", out, tmp_path / "csv", status=2).stderr
    assert not (tmp_path / "csv").exists()
    trkmpi("export", "acts", "--input", 1, out, tmp_path / "csv")
    assert len(pd.read_csv(tmp_path / "csv/event000000007-tracks.csv")) == 1


def test_events_that_share_an_id_in_one_input_are_exported_by_their_rows(trkmpi, tmp_path):
    out = write_tracks(tmp_path / "out.h5", [TRACKS, [], TRACKS[:1]], ids=(7, 3, 7))
    assert "rows 0 and 2" in trkmpi("export", "acts", out, tmp_path / "csv", status=2).stderr
    trkmpi("export", "acts", "--renumber", out, tmp_path / "csv")
    assert [len(pd.read_csv(tmp_path / f"csv/event00000000{row}-tracks.csv")) for row in range(3)] == [3, 0, 1]


def test_wrong_usage_is_explained(trkmpi, files, tmp_path):
    assert "choose acts or trackml" in trkmpi("export", "root", *files, tmp_path, status=2).stderr
    assert "needs the events file" in trkmpi("export", "trackml", files[1], tmp_path / "s.csv", status=2).stderr
    assert "is an HDF5 file" in trkmpi("export", "trackml", "--force", *files, files[1], status=2).stderr
    assert "cannot create" in trkmpi("export", "trackml", *files, tmp_path / "no/s.csv", status=1).stderr
