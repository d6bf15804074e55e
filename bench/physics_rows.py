"""The samples that physics performance is measured on, and the target for each figure."""

from dataclasses import dataclass
from math import inf

DETECTORS = ("barrel-endcap", "stereo")
MUONS, MUONS_PER_EVENT = 20_000, 20
PILEUP_EVENTS = 4
BEAM = "2,-1.5,10"  # mm, where it is off the axis

Targets = dict[str, tuple[float, float]]  # a figure's lowest and highest allowed value


@dataclass(frozen=True)
class Imported:
    """Paths in the folder of outside data."""

    detector: str
    events: str
    setup: str | None = None  # in bench/


@dataclass(frozen=True)
class Simulated:
    events: int
    options: tuple[str, ...]


@dataclass(frozen=True)
class Row:
    name: str
    sample: Imported | Simulated
    targets: Targets
    preset: str = "standard"
    min_hits: int = 5
    chi2_cuts: bool = True


def finding(efficiencies: tuple[float, ...], fakes: float, duplicates: float) -> Targets:
    cuts = zip(("1", "0.5", "0.15"), efficiencies, strict=False)
    targets = {f"efficiency_pt{cut}": (least, inf) for cut, least in cuts}
    return targets | {"fake_rate": (-inf, fakes), "duplicate_rate": (-inf, duplicates)}


def quality(unjudged: float) -> Targets:
    return {
        "completeness": (0.98, inf),
        "pt_resolution": (-inf, 0.012),
        "shared_hit_share": (-inf, 0.02),
        "unjudged_share": (-inf, unjudged),
    }


STANDARD = finding((0.99, 0.985), 0.005, 0.002)
PULLS: Targets = {"largest_pull_mean": (-inf, 0.05), "narrowest_pull": (0.9, 1.1), "widest_pull": (0.9, 1.1)}
DECILES: Targets = {"emptiest_decile": (0.08, 0.12), "fullest_decile": (0.08, 0.12)}


def outside_rows() -> list[Row]:
    full, thinned = (Imported("trackml/detectors.csv.gz", f"trackml/{name}") for name in ("full", "thinned"))
    toy = Imported("traccc-toy/detectors.csv.gz", "traccc-toy/events", "traccc-toy.json")
    return [
        Row("trackml/fast", full, finding((0.985,), 0.005, 0.002) | quality(0.02), "fast"),
        Row("trackml/standard", full, STANDARD | quality(0.02)),
        Row("trackml/full", full, finding((0.995, 0.995, 0.99), 0.03, 0.003) | quality(0.15), "full"),
        Row("trackml-thinned/full", thinned, {"trackml_score": (0.96, inf)}, "full"),
        Row("traccc-toy/standard", toy, finding((0.97, 0.96), 0.015, 0.005), min_hits=3),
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


ROWS = outside_rows() + [row for detector in DETECTORS for row in simulated_rows(detector)]

# File name: the plot, and the rows that it overlays.
PICTURES = {
    "trackml-efficiency": ("efficiency", "trackml/*"),
    "trackml-fakes": ("fakes", "trackml/*"),
    "simulated-efficiency": ("efficiency", "*/pileup200"),
    "simulated-fakes": ("fakes", "*/pileup200"),
    **{f"{detector}-pulls": ("pulls", f"{detector}/muon*") for detector in DETECTORS},
    **{f"{detector}-p-values": ("p-values", f"{detector}/smeared*") for detector in DETECTORS},
}
