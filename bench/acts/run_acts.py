"""Simulates, digitises and reconstructs events in ACTS's Generic detector. Needs `pip install pyacts`.

FOLDER gets detectors.csv, ACTS's CSV files for each event, its tracks in acts-tracks.json and its times in timing.csv.
"""

import argparse
import gzip
import json
from pathlib import Path
from typing import Any

import acts
import acts.examples
from acts.examples import reconstruction, simulation

UNITS = acts.UnitConstants  # lengths are in mm and momenta in GeV as they stand
FIELD = 2 * UNITS.T
QUIET = acts.logging.FATAL
PIXEL_VOLUMES = (7, 8, 9)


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
        links = [
            state.uncalibratedSourceLink for state in track.trackStatesReversed if state.typeFlags.isMeasurement
        ]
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
    beam = acts.examples.GaussianVertexGenerator(mean=acts.Vector4(0, 0, 0, 0), stddev=acts.Vector4(0.015, 0.015, 55, 0))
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
    """The cuts of ACTS's own examples for tracks above 0.5 GeV."""
    layers = folder / "seeding-layers.json"
    layers.write_text(json.dumps([{"volume": volume} for volume in PIXEL_VOLUMES]))
    finder = reconstruction.SeedFinderConfigArg(
        r=(None, 200),
        deltaR=(1, 300),
        collisionRegion=(-250, 250),
        z=(-2000, 2000),
        cotThetaMax=10.1,
        maxSeedsPerSpM=1,
        sigmaScattering=5,
        radLengthPerSeed=0.1,
        minPt=0.45,
        impactMax=3,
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
    (folder / "digitization.json").write_bytes(gzip.decompress(text) if arguments.digitization.suffix == ".gz" else text)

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
    add_reconstruction(chain, geometry, field, folder)
    collector = TrackCollector()
    chain.addAlgorithm(collector)
    chain.run()
    (folder / "acts-tracks.json").write_text(json.dumps(collector.events))


if __name__ == "__main__":
    main()
