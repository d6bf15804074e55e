import json

from jobs import first_example

REFRESH = "sed -i '/^## Presets/,$d' docs/configuration.md && build/trkmpi config --reference >>docs/configuration.md"


def test_the_printed_configuration_loads_back(trkmpi, tmp_path):
    printed = trkmpi("config", "--preset", "full").stdout
    (tmp_path / "full.json").write_text(printed)
    assert trkmpi("config", "--config", tmp_path / "full.json").stdout == printed
    assert trkmpi("config").stdout == trkmpi("config", "--preset", "standard").stdout != printed


def test_a_file_changes_the_preset_and_a_setting_changes_the_file(trkmpi, tmp_path):
    expected = json.loads(trkmpi("config", "--preset", "fast").stdout)
    expected["fit"]["mass"] = 0.10566
    for one_pass in expected["passes"]:
        one_pass["chi2_max"] = 12
    (tmp_path / "mine.json").write_text('{"fit": {"mass": 0.10566}, "pass_defaults": {"chi2_max": 11}}')
    done = trkmpi("config", "--set", "passes.*.chi2_max=12", "--config", tmp_path / "mine.json", "--preset", "fast")
    assert json.loads(done.stdout) == expected


def test_a_file_saved_on_windows_gives_the_same(trkmpi, tmp_path):
    (tmp_path / "mine.json").write_bytes(b'\xef\xbb\xbf\r\n{\r\n\t"fit": {"mass": 0.5}\r\n}\r\n\r\n')
    assert trkmpi("config", "--config", tmp_path / "mine.json").stdout == trkmpi("config", "--set=fit.mass=.5").stdout


def test_a_fault_is_named_once_with_status_2(trkmpi, tmp_path):
    done = trkmpi("config", "--set", "fit.mas=1", ranks=2, status=2)
    assert done.stderr.count('unknown option "mas"') == 1
    assert done.stdout == ""
    (tmp_path / "huge.json").write_text(" " * (2 << 20))
    for name, cause in [("absent.json", "No such file"), (".", "Is a directory"), ("huge.json", "over 1 MiB")]:
        assert f"{name}: {cause}" in trkmpi("config", "--config", name, cwd=tmp_path, status=2).stderr


def test_the_manuals_example_loads(trkmpi, root, tmp_path):
    example = first_example(root / "docs/configuration.md", "json")
    (tmp_path / "example.json").write_text(example)
    loaded = json.loads(trkmpi("config", "--config", tmp_path / "example.json").stdout)
    assert [one_pass["chi2_max"] for one_pass in loaded["passes"]] == [12, 20]


def test_the_manuals_reference_is_current(trkmpi, root):
    page = (root / "docs/configuration.md").read_text()
    assert page[page.index("## Presets") :] == trkmpi("config", "--reference").stdout, f"refresh it: {REFRESH}"
