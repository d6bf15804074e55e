"""Uses the project as it is installed, away from the source and the build."""

import json
import os
import re
import shlex
import shutil
from pathlib import Path

import pytest
from jobs import EXAMPLES_IMPACT, EXAMPLES_TRACK, commands_in, output_of

CMAKE = Path(os.environ.get("TRKMPI_CMAKE") or shutil.which("cmake"))

pytestmark = pytest.mark.usefixtures("unsanitized")


@pytest.fixture(scope="module")
def prefix(build_dir, tmp_path_factory):
    """Installed in one place, and then moved."""
    folder = tmp_path_factory.mktemp("install")
    output_of(CMAKE, "--install", build_dir, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "my prefix")


def assert_runs_the_main_job(program, mpirun, folder):
    output_of(program, "simulate", "--events", "2", "--pileup", "5", "events.h5", cwd=folder)
    output_of(*mpirun(2), program, "events.h5", "tracks.h5", cwd=folder)
    score = json.loads(output_of(program, "score", "--json", "events.h5", "tracks.h5", cwd=folder))
    assert score["efficiency_pt1"] > 0.8


def test_the_installed_program_runs_the_main_job(prefix, mpirun, tmp_path):
    assert_runs_the_main_job(prefix / "bin/trkmpi", mpirun, tmp_path)


def test_the_example_builds_through_find_package(prefix, tmp_path):
    output_of(
        CMAKE, "-S", prefix / "share/doc/trkmpi/examples/library", "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}"
    )
    output_of(CMAKE, "--build", tmp_path)
    assert output_of(tmp_path / "one_track") == EXAMPLES_TRACK + EXAMPLES_IMPACT


def test_the_example_builds_through_pkg_config(prefix, root, tmp_path):
    (description,) = prefix.rglob("trkmpi.pc")
    # Unlike pkgconf, pkg-config splits its own folder's path at blanks.
    if output_of("pkg-config", "--version").startswith("0."):
        (tmp_path / "prefix").symlink_to(prefix)
        description = tmp_path / "prefix" / description.relative_to(prefix)
    flags = shlex.split(output_of("pkg-config", "--cflags", "--libs", "trkmpi", PKG_CONFIG_PATH=description.parent))
    output_of("cc", root / "examples/library/one_track.c", *flags, "-lm", "-o", tmp_path / "one_track")
    assert output_of(tmp_path / "one_track", LD_LIBRARY_PATH=description.parents[1]) == EXAMPLES_TRACK + EXAMPLES_IMPACT


def test_the_header_is_strict_c99_and_cpp(prefix):
    for compiler in (["cc", "-xc", "-std=c99"], ["c++", "-xc++", "-std=c++11"]):
        output_of(*compiler, "-Wall", "-pedantic-errors", "-fsyntax-only", prefix / "include/trkmpi.h")


def test_the_man_page_names_every_command_and_only_real_options(prefix, trkmpi):
    page = (prefix / "share/man/man1/trkmpi.1").read_text().replace("\\-", "-")
    usage = trkmpi("--help").stdout
    assert set() < set(re.findall(r"^\.B (\w[a-z]+)$", page, re.M)) - {"trkmpi"} == set(commands_in(usage))
    options = usage + trkmpi("pack", "--clusters", "--help").stdout + trkmpi("align", "--help").stdout
    assert set() < set(re.findall(r"--[a-z-]+", page)) <= set(re.findall(r"--[a-z-]+", options))


def test_the_debian_package_runs_the_main_job(build_dir, program, mpirun, tmp_path):
    if not shutil.which("dpkg-shlibdeps") or not re.search(r"libmpi\.so\S* => (/usr)?/lib/", output_of("ldd", program)):
        pytest.skip("needs dpkg-dev, and a build with the system's own libraries")
    output_of(CMAKE.with_name("cpack"), "--config", build_dir / "CPackConfig.cmake", "-B", tmp_path)
    (package,) = tmp_path.glob("trkmpi_*.deb")
    depends = output_of("dpkg-deb", "--field", package, "Depends")
    assert all(name in depends for name in ("openmpi-bin", "libhdf5-openmpi", "libjansson", "libdeflate"))
    output_of("dpkg-deb", "--extract", package, tmp_path / "root")
    assert_runs_the_main_job(tmp_path / "root/usr/bin/trkmpi", mpirun, tmp_path)
