"""Simulates, digitises and reconstructs events in ACTS's Generic detector. Needs `pip install pyacts`.

FOLDER gets detectors.csv, ACTS's CSV files for each event with its vertices among them, its tracks in acts-tracks.json,
and last, in acts-seconds.json, the CPU time that it needs for an event's tracks and for its vertices.
"""

import argparse
import csv
import gzip
import json
import time
from pathlib import Path
from typing import Any

import acts
import acts.examples
from acts.examples import reconstruction, simulation

UNITS = acts.UnitConstants  # lengths are in mm and momenta in GeV as they stand
FIELD = 2 * UNITS.T
BEAM_WIDTH, BEAM_LENGTH = 0.015, 55
QUIET = acts.logging.FATAL
PIXEL_VOLUMES = (7, 8, 9)
# From measurements to resolved tracks. Clustering is part of ACTS's digitisation, and is not counted.
TIMED_STAGES = "SpacePointMaker", "SeedingAlgorithm", "TrackParamsEstimation", "TrackFinding", "AmbiguityResolution"


class Clock(acts.examples.IAlgorithm):  # type: ignore[misc]
    """Sums the CPU and wall clocks as each event passes."""

    def __init__(self) -> None:
        super().__init__("Clock", QUIET)
        self.cpu = self.wall = 0.0

    def execute(self, context: Any) -> Any:
        self.cpu += time.process_time()
        self.wall += time.perf_counter()
        return acts.examples.ProcessCode.SUCCESS


def cpu_seconds(folder: Path, before: Clock, after: Clock) -> float:
    """ACTS times its stages by the wall clock, which also runs while other programs have the core."""
    rows = csv.DictReader((folder / "timing.csv").read_text().splitlines())
    wall = sum(float(row["time_perevent_s"]) for row in rows if any(name in row["identifier"] for name in TIMED_STAGES))
    return wall * (after.cpu - before.cpu) / (after.wall - before.wall)


class TrackCollector(acts.examples.IAlgorithm):  # type: ignore[misc]
    """Keeps each track's perigee parameters, covariance and measurement ids, without outliers."""

    def __init__(self) -> None:
        super().__init__("TrackCollector", QUIET)
        self.tracks = acts.examples.ReadDataHandle(self, acts.examples.ConstTrackContainer, "InputTracks")
        self.tracks.initialize("ambi_tracks")
        self.events: dict[int, list[dict[str, Any]]] = {}

    def execute(self, context: Any) -> Any:
        self.events[context.eventNumber] = [self.describe(track) for track in self.tracks(context.eventStore)]
        return acts.examples.ProcessCode.SUCCESS

    @staticmethod
    def describe(track: Any) -> dict[str, Any]:
        links = [state.uncalibratedSourceLink for state in track.trackStatesReversed if state.typeFlags.isMeasurement]
        parameters, covariance = track.parameters, track.covariance
        return {
            "parameters": [parameters[i] for i in range(5)],
            "covariance": [covariance[i, j] for i in range(5) for j in range(i + 1)],
            "chi2": track.chi2,
            "ndf": track.nDoF,
            "holes": track.nHoles,
            "measurements": [acts.examples.IndexSourceLink.fromSourceLink(link).index() for link in reversed(links)],
        }


def add_simulation(chain: Any, geometry: Any, field: Any, vertices: int, folder: Path) -> None:
    random = acts.examples.RandomNumbers(seed=1)
    beam = acts.examples.GaussianVertexGenerator(
        mean=acts.Vector4(0, 0, 0, 0), stddev=acts.Vector4(BEAM_WIDTH, BEAM_WIDTH, BEAM_LENGTH, 0)
    )
    simulation.addParticleGun(
        chain,
        momentumConfig=simulation.MomentumConfig(0.2, 5.0, transverse=True, logUniform=True),
        etaConfig=simulation.EtaConfig(-3.0, 3.0, uniform=True),
        particleConfig=simulation.ParticleConfig(30, acts.PdgParticle.ePionPlus, randomizeCharge=True),
        multiplicity=vertices,
        vtxGen=beam,
        rnd=random,
    )
    simulation.addFatras(chain, geometry, field, rnd=random, outputDirCsv=folder)
    simulation.addDigitization(
        chain, geometry, field, folder / "digitization.json", folder, rnd=random, doMerge=True, mergeCommonCorner=True
    )
    simulation.addDigiParticleSelection(chain, simulation.ParticleSelectorConfig())


def add_reconstruction(chain: Any, geometry: Any, field: Any, folder: Path) -> None:
    """After ACTS's examples, with the seeding tuned for efficiency above 0.5 GeV at this pile-up."""
    layers = folder / "seeding-layers.json"
    layers.write_text(json.dumps([{"volume": volume} for volume in PIXEL_VOLUMES]))
    finder = reconstruction.SeedFinderConfigArg(
        r=(None, 200),
        deltaR=(1, 300),
        collisionRegion=(-250, 250),
        z=(-2000, 2000),
        cotThetaMax=10.1,
        maxSeedsPerSpM=5,
        sigmaScattering=2,
        radLengthPerSeed=0.1,
        minPt=0.45,
        impactMax=1,
    )
    reconstruction.addSeeding(
        chain,
        geometry,
        field,
        geoSelectionConfigFile=layers,
        seedFinderConfigArg=finder,
        seedFinderOptionsArg=reconstruction.SeedFinderOptionsArg(bFieldInZ=FIELD),
        initialSigmas=[1, 1, UNITS.degree, UNITS.degree, 0, UNITS.ns],
        initialSigmaQoverPt=0.1,
        initialSigmaPtRel=0.1,
        initialVarInflation=[1.0] * 6,
        particleHypothesis=acts.ParticleHypothesis.pion,
    )
    cuts = reconstruction.TrackSelectorConfig(
        pt=(0.45, None), loc0=(-4, 4), nMeasurementsMin=6, maxHoles=2, maxOutliers=2
    )
    filtering = reconstruction.CkfConfig(
        chi2CutOffMeasurement=15, chi2CutOffOutlier=25, numMeasurementsCutOff=2, seedDeduplication=True, stayOnSeed=True
    )
    reconstruction.addCKFTracks(chain, geometry, field, cuts, filtering)
    sharing = reconstruction.AmbiguityResolutionConfig(maximumSharedHits=3, nMeasurementsMin=6, maximumIterations=10**6)
    reconstruction.addAmbiguityResolution(chain, sharing)


def add_vertexing(chain: Any, field: Any, folder: Path) -> None:
    """As reconstruction.addVertexFitting, which cannot set the distance at which vertices merge."""
    chain.addAlgorithm(
        acts.examples.TracksToParameters(level=QUIET, inputTracks="ambi_tracks", outputTrackParameters="perigees")
    )
    finder = acts.examples.AdaptiveMultiVertexFinderAlgorithm(
        level=QUIET,
        inputTrackParameters="perigees",
        outputProtoVertices="vertex_tracks",  # of a type that neither Python nor any writer can read
        outputVertices="vertices",
        bField=field,
        seedFinder=acts.examples.VertexSeedFinder.AdaptiveGridSeeder,
        # Seeds lie on the axis, so their variances in x and y act as the beam spot. Those of z and time are ACTS's.
        initialVariances=acts.Vector4(BEAM_WIDTH**2, BEAM_WIDTH**2, 1e2, 1e8),
        tracksMaxZinterval=0.2,
        maxMergeVertexSignificance=7,
    )
    chain.addAlgorithm(finder)
    chain.addWriter(
        acts.examples.CsvVertexWriter(
            level=QUIET, inputVertices="vertices", outputDir=str(folder), outputStem="acts-vertices"
        )
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("digitization", type=Path, help="ACTS's generic-digi-geometric-config.json, gzipped or not")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--events", type=int, default=5)
    parser.add_argument("--vertices", type=int, default=200, help="each with 30 pions")
    arguments = parser.parse_args()
    folder = arguments.folder
    folder.mkdir(parents=True, exist_ok=True)
    text = arguments.digitization.read_bytes()
    (folder / "digitization.json").write_bytes(
        gzip.decompress(text) if arguments.digitization.suffix == ".gz" else text
    )

    detector = acts.examples.GenericDetector(logLevel=QUIET)
    geometry = detector.trackingGeometry()
    field = acts.ConstantBField(acts.Vector3(0, 0, FIELD))
    chain = acts.examples.Sequencer(
        events=arguments.events, numThreads=1, outputDir=str(folder), trackFpes=False, logLevel=QUIET
    )
    chain.addWriter(
        acts.examples.CsvTrackingGeometryWriter(
            level=QUIET, trackingGeometry=geometry, outputDir=str(folder), writePerEvent=False
        )
    )
    add_simulation(chain, geometry, field, arguments.vertices, folder)
    before, between, after, collector = Clock(), Clock(), Clock(), TrackCollector()
    chain.addAlgorithm(before)
    add_reconstruction(chain, geometry, field, folder)
    chain.addAlgorithm(between)
    add_vertexing(chain, field, folder)
    chain.addAlgorithm(after)
    chain.addAlgorithm(collector)
    chain.run()
    (folder / "acts-tracks.json").write_text(json.dumps(collector.events))
    seconds = {"tracks": cpu_seconds(folder, before, between), "vertices": (after.cpu - between.cpu) / arguments.events}
    (folder / "acts-seconds.json").write_text(json.dumps(seconds))


if __name__ == "__main__":
    main()
