"""The samples that physics performance is measured on, and the target for each figure."""

from dataclasses import dataclass
from math import inf
from pathlib import Path

DETECTORS = ("barrel-endcap", "stereo")
MUONS, MUONS_PER_EVENT = 20_000, 20
PILEUP_EVENTS = 4
SOURCES = ("cells", "measurements")
BEAM = "2,-1.5,10"  # mm, where it is off the axis

Targets = dict[str, tuple[float, float]]  # a figure's lowest and highest allowed value


@dataclass(frozen=True)
class Imported:
    """Paths in the folder of outside data."""

    detector: str
    events: str
    setup: str | None = None  # in bench/


@dataclass(frozen=True)
class Geant4:
    """A folder of events in the Open Data Detector."""

    events: str
    source: str  # cells or measurements


@dataclass(frozen=True)
class Collisions:
    """A folder with an events file, and CMS's own tracks in place of truth."""

    events: str


@dataclass(frozen=True)
class Simulated:
    events: int
    options: tuple[str, ...]


@dataclass(frozen=True)
class Row:
    name: str
    sample: Imported | Geant4 | Collisions | Simulated
    targets: Targets
    preset: str = "standard"
    min_hits: int = 5
    chi2_cuts: bool = True
    reported: tuple[str, ...] = ()  # figures that are shown without a target
    settings: tuple[str, ...] = ()  # for --set


def finding(efficiencies: tuple[float, ...], fakes: float, duplicates: float) -> Targets:
    cuts = zip(("1", "0.5", "0.15"), efficiencies, strict=False)
    targets = {f"efficiency_pt{cut}": (least, inf) for cut, least in cuts}
    return targets | {"fake_rate": (-inf, fakes), "duplicate_rate": (-inf, duplicates)}


def quality(unjudged: float) -> Targets:
    return {
        "completeness": (0.995, inf),
        "pt_resolution": (-inf, 0.012),
        "shared_hit_share": (-inf, 0.005),
        "unjudged_share": (-inf, unjudged),
    }


def vertices(clean: int, whole: int, z_resolution: float) -> Targets:
    return {
        "clean": (clean, inf),
        "whole": (whole, inf),
        "split_and_fake": (-inf, 8),
        "z_resolution": (-inf, z_resolution),
        "z_pull": (0.85, 1.2),
        "hard_first": (1, inf),
    }


STANDARD = finding((0.997, 0.994), 0.003, 0.001)
PULLS: Targets = {"largest_pull_mean": (-inf, 0.05), "narrowest_pull": (0.9, 1.1), "widest_pull": (0.9, 1.1)}
DECILES: Targets = {"emptiest_decile": (0.08, 0.12), "fullest_decile": (0.08, 0.12)}


def top_pair_rows() -> list[Row]:
    cells, measured = (Geant4("odd/ttbar200", source) for source in SOURCES)
    tail: Targets = {"d0_tail": (-inf, 0.018)}  # guards what is measured; docs/physics.md says why it is so high
    return [
        Row("odd/standard", cells, finding((0.995, 0.983), 0.003, 0.001) | tail | vertices(82, 68, 0.029)),
        Row("odd/standard-measurements", measured, finding((0.994, 0.982), 0.005, 0.001) | tail),
        Row("odd/full", cells, finding((0.995, 0.99, 0.952), 0.004, 0.003) | tail, "full"),
        Row("odd/full-measurements", measured, finding((0.994, 0.989, 0.945), 0.014, 0.003) | tail, "full"),
    ]


def gun_rows() -> list[Row]:
    """Half of the particles of 1 GeV are just below that, so all count from 0.5."""
    return [
        Row(
            f"odd-guns/{species}{pt}-{source}",
            Geant4(f"odd/{species}{pt}", source),
            {"efficiency_pt0.5": (least, inf), "duplicate_rate": (-inf, 0.01)},
            preset,
        )
        for species, preset, least in (
            ("muon", "standard", 0.997),
            ("pion", "standard", 0.992),
            ("electron", "full", 0.94),
        )
        for pt in (1, 10)
        for source in SOURCES
    ]


def collision_rows() -> list[Row]:
    return [
        Row(
            "cms/standard",
            Collisions("cms"),
            {"found": (0.94, inf), "unmatched": (-inf, 0.08), "cms_vertices_found": (14, inf)},
        ),
        Row("cms/full", Collisions("cms"), {"cms_vertices_found": (15, inf)}, "full"),
        Row(
            "cms/check", Collisions("cms/check"), {}, reported=("found", "cms_vertices_found")
        ),  # held back from tuning
    ]


def trackml_rows() -> list[Row]:
    full, thinned = (Imported("trackml/detectors.csv.gz", f"trackml/{name}") for name in ("full", "thinned"))
    toy = Imported("traccc-toy/detectors.csv.gz", "traccc-toy/events", "traccc-toy.json")
    return [
        Row("trackml/fast", full, finding((0.994,), 0.002, 0.001) | quality(0.002), "fast"),
        Row(
            "trackml/standard", full, finding((0.996, 0.995), 0.0025, 0.001) | quality(0.002) | vertices(100, 78, 0.023)
        ),
        Row("trackml/full", full, finding((0.998, 0.997, 0.996), 0.001, 0.001) | quality(0.015), "full"),
        Row("trackml-thinned/full", thinned, {"trackml_score": (0.972, inf)}, "full"),
        Row("traccc-toy/standard", toy, finding((0.995, 0.987), 0.001, 0.001), min_hits=3),
    ]


def simulated_rows(detector: str) -> list[Row]:
    def collisions(*options: str) -> Simulated:
        return Simulated(PILEUP_EVENTS, ("--detector", detector, "--pileup", "200", *options))

    def muons(pt: int, *options: str) -> Simulated:
        gun = ("--gun", "muon", "--pt", str(pt), "--particles", str(MUONS_PER_EVENT))
        return Simulated(MUONS // MUONS_PER_EVENT, ("--detector", detector, *gun, *options))

    return [
        Row(f"{detector}/pileup200", collisions(), STANDARD),
        Row(f"{detector}/dead-modules", collisions("--dead-modules", "0.05"), STANDARD),
        Row(f"{detector}/off-axis", collisions("--beam", BEAM), STANDARD),
        Row(f"{detector}/reversed", collisions("--field-scale", "-1"), STANDARD),
        *(Row(f"{detector}/muon{pt}", muons(pt), PULLS) for pt in (1, 10, 100)),
        Row(f"{detector}/off-axis-muons", muons(10, "--beam", BEAM, "--field-scale", "-1"), PULLS),
        *(Row(f"{detector}/smeared{pt}", muons(pt, "--smear"), DECILES, chi2_cuts=False) for pt in (1, 10, 100)),
    ]


def strip_rows() -> list[Row]:
    """Trackers of stereo strips alone."""

    def collisions(detector: str, *options: str) -> Simulated:
        return Simulated(20, ("--detector", detector, "--pileup", "20", *options))

    def table(name: str) -> Simulated:
        return collisions(str(Path(__file__).resolve().parent / "strips" / f"{name}.json"))

    gun = ("--detector", "strips", "--gun", "muon", "--eta", "1", "--particles", str(MUONS_PER_EVENT))
    targets = finding((0.97, 0.97), 0.01, 0.001)
    return [
        Row("strips/pileup20", collisions("strips"), targets),
        Row("strips/measurements", collisions("strips", "--smear"), targets),
        Row("strips/dead-modules", collisions("strips", "--dead-modules", "0.05"), targets),
        Row("strips/dense", Simulated(PILEUP_EVENTS, ("--detector", "strips", "--pileup", "200")), targets),
        *(Row(f"strips/{name}", table(name), targets) for name in ("small-angle", "short", "discs")),
        Row("strips/close", table("close"), finding((0.95, 0.95), 0.01, 0.001)),
        *(
            Row(f"strips/muon{pt}", Simulated(MUONS // MUONS_PER_EVENT, (*gun, "--pt", str(pt))), PULLS)
            for pt in (1, 10)
        ),
    ]


def forward_rows() -> list[Row]:
    """The telescope has no field, so it is told the beam's momentum."""
    spray = Simulated(20, ("--detector", "spectrometer", "--particles", "500"))
    beam = Simulated(2000, ("--detector", "telescope", "--particles", "5"))
    targets: Targets = {"efficiency_p2": (0.99, inf), "forward_fakes": (-inf, 0.01)}
    targets |= {"narrowest_forward_pull": (0.9, 1.1), "widest_forward_pull": (0.9, 1.1)}
    return [
        *(Row(f"spectrometer/{preset}", spray, targets, preset) for preset in ("standard", "telescope")),
        Row("telescope/5gev", beam, targets, "telescope", settings=("beam.momentum=-5",)),
    ]


ROWS = top_pair_rows() + gun_rows() + collision_rows() + trackml_rows()
ROWS += [row for detector in DETECTORS for row in simulated_rows(detector)]
ROWS += strip_rows() + forward_rows()

# File name: the plot, and the rows that it overlays.
PICTURES = {
    "odd-efficiency": ("efficiency", "odd/*"),
    "trackml-efficiency": ("efficiency", "trackml/*"),
    "trackml-fakes": ("fakes", "trackml/*"),
    "simulated-efficiency": ("efficiency", "*/pileup200"),
    "simulated-fakes": ("fakes", "*/pileup200"),
    **{f"{detector}-pulls": ("pulls", f"{detector}/muon*") for detector in DETECTORS},
    **{f"{detector}-p-values": ("p-values", f"{detector}/smeared*") for detector in DETECTORS},
}
