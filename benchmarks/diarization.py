"""Who speaks when, with nobody enrolled: python -m benchmarks.diarization.

Name `meetings`, `built`, `clusterers`, `groups`, `speed` or `hours` to run only that.
"""

import subprocess
import sys
import tempfile
from copy import copy
from functools import partial
from pathlib import Path

import av
import numpy as np
import soundfile
from pyannote.core import Annotation, Segment, Timeline
from pyannote.metrics.diarization import DiarizationErrorRate
from scipy.sparse.csgraph import laplacian
from sklearn.cluster import AgglomerativeClustering, SpectralClustering
from sklearn.decomposition import PCA
from sklearn.metrics import adjusted_rand_score

from sklearn_pbsom import DAEMMixture, SpeakerDiarizer, SpeakerGrouper, read_audio
from sklearn_pbsom.datasets import load_speakers
from sklearn_pbsom.diarization._blocks import best_path
from sklearn_pbsom.diarization._conversation import listen, numbered
from sklearn_pbsom.diarization._linkage import Linkage
from sklearn_pbsom.encoders import as_encoder
from sklearn_pbsom.metrics import diarization_errors
from sklearn_pbsom.transcripts import read_turns

from ._common import CORPUS, NETWORK, ROOT, print_table
from ._conversations import RATE
from ._meetings import meeting

ENCODERS = {"classical": "classical", "CAM++": NETWORK}
CACHE = ROOT / "build" / "diarization"

DIARIZE_A_FILE = """
import re, sys, time, sklearn_pbsom as pbsom
diarizer = pbsom.SpeakerDiarizer(encoder=sys.argv[1])
diarizer.diarize(pbsom.Clip(sys.argv[2], 0, 20))
start = time.process_time()
turns = diarizer.diarize(sys.argv[2])
seconds = time.process_time() - start
peak = re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]
print(seconds, int(peak) * 1024 / 1e6)
for turn in turns:
    print(turn.start, turn.end, turn.speaker.split()[1])
"""


def real_meetings():
    for path in sorted(CORPUS.glob("meetings/*.flac")):
        yield read_audio(path).samples, read_turns(path.with_suffix(".rttm"))


def built_meetings():
    """Yield 24 meetings of 30 s and 7 of 150 s, by speakers who set no constant."""
    short = (meeting("other", n, 30, 1 + (n + n // 4) % 4) for n in range(24))
    long = (meeting("other", n, 150, k) for n, k in enumerate((1, 2, 2, 3, 4, 4, 6)))
    for talk in (*short, *long):
        yield talk.samples, talk.turns


def annotation(turns):
    found = Annotation()
    for track, (start, end, speaker, *_) in enumerate(turns):
        found[Segment(start, end), track] = speaker
    return found.support()


def error_rate(cases, skip_overlap=True):
    """Pool pyannote's error over (samples, truth, turns)."""
    metric = DiarizationErrorRate(collar=0.5, skip_overlap=skip_overlap)
    for samples, truth, turns in cases:
        whole = Timeline([Segment(0, len(samples) / RATE)])
        metric(annotation(truth), annotation(turns), uem=whole)
    return metric


def count(turns):
    return len({turn[2] for turn in turns})


def as_mp3(samples, path):
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libmp3lame", RATE, layout="mono", bit_rate=64000)
        frame = av.AudioFrame.from_ndarray(samples[None], "flt", "mono")
        frame.sample_rate, frame.pts = RATE, 0
        container.mux(stream.encode(frame) + stream.encode(None))
    return path


def accuracy_rows(recordings, with_mp3=False):
    recordings = list(recordings)
    for name, encoder in ENCODERS.items():
        diarize = SpeakerDiarizer(encoder=encoder).diarize
        cases = [(x, truth, diarize((x, RATE))) for x, truth in recordings]
        metric = error_rate(cases)
        kinds = "missed detection", "false alarm", "confusion"
        counts = np.array([(count(truth), count(turns)) for _, truth, turns in cases])
        right, alone = counts[:, 0] == counts[:, 1], counts[:, 0] == 1
        changed = ""
        if with_mp3:
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder, "a.mp3")
                pairs = [(x, turns, diarize(as_mp3(x, path))) for x, _, turns in cases]
            changed = f"{abs(error_rate(pairs)):.1%}"
        yield (
            name,
            f"{abs(metric):.1%}",
            ", ".join(f"{metric[kind] / metric['total']:.1%}" for kind in kinds),
            f"{abs(error_rate(cases, skip_overlap=False)):.1%}",
            f"{right.sum()} of {len(cases)}",
            f"{right[alone].sum()} of {alone.sum()}",
            changed,
        )


def agglomerative(vectors, distance):
    peer = AgglomerativeClustering(
        None, metric="cosine", linkage="average", distance_threshold=distance
    )
    return peer.fit_predict(vectors)


def spectral(vectors, share):
    """Keep a share of each row's neighbors, and take the size from the eigengap."""
    cosines = vectors @ vectors.T
    near = cosines * (cosines >= np.quantile(cosines, 1 - share, axis=1)[:, None])
    near = np.maximum(near + near.T, 0) / 2 + 1e-9
    size = 1 + np.diff(np.linalg.eigvalsh(laplacian(near))[:10]).argmax()
    peer = SpectralClustering(size, affinity="precomputed", random_state=0)
    return peer.fit_predict(near)


def annealed(vectors, n_dimensions):
    """Let a mixture choose its size, and smooth by a hidden Markov model."""
    rows = PCA(min(n_dimensions, len(vectors) - 1)).fit_transform(vectors)
    mixture = DAEMMixture("auto", covariance_type="spherical", random_state=0).fit(rows)
    scores = np.log(mixture.predict_proba(rows).astype(float) + 1e-30)
    return best_path(scores, np.ones(len(rows)))


CLUSTERERS = {
    "Ours": [None],
    "`DAEMMixture('auto')`, then a hidden Markov model": [
        partial(annealed, n_dimensions=n) for n in (4, 8, 30)
    ],
    "`SpectralClustering`, sized by the eigengap": [
        partial(spectral, share=share) for share in (0.15, 0.3, 0.5)
    ],
    "`AgglomerativeClustering`": [
        partial(agglomerative, distance=d) for d in (0.45, 0.5, 0.55, 0.6)
    ],
}


def clustered(conversation, cluster):
    conversation = copy(conversation)
    voices = conversation.voices
    if cluster is None or len(voices) < 4:
        conversation.join()
    else:
        labels = cluster(np.array([voice.total / voice.weight for voice in voices]))
        conversation.voices = Linkage(voices, conversation.encoder).joined(labels)
    return conversation.turns(np.zeros(len(voices)), {}, ..., numbered("speaker"))


def clusterer_rows():
    """Cluster the same embeddings. Each rival gets its best setting on the built."""
    encoder = as_encoder(ENCODERS["CAM++"])
    hear = partial(listen, encoder=encoder, input_rate=RATE, verbose=False)
    built, real = (
        [(hear(samples), truth) for samples, truth in recordings]
        for recordings in (built_meetings(), real_meetings())
    )

    def measure(heard, cluster):
        pairs = [(truth, clustered(one, cluster)) for one, truth in heard]
        first, *others = (
            diarization_errors(*pair, collar=0.25, skip_overlap=True) for pair in pairs
        )
        right = sum(count(truth) == count(turns) for truth, turns in pairs)
        return sum(others, first).rate, f"{right} of {len(pairs)}"

    for name, settings in CLUSTERERS.items():
        results = [measure(built, cluster) for cluster in settings]
        rate, right = min(results)
        on_real, _ = measure(real, settings[results.index((rate, right))])
        yield name, f"{rate:.1%}", right, f"{on_real:.1%}"


def group_rows():
    for name, encoder in ENCODERS.items():
        for folders in ("books/test",), ("crowd/enroll", "crowd/test"):
            sets = [load_speakers(CORPUS / folder) for folder in folders]
            truth = np.concatenate([one.target for one in sets])
            grouper = SpeakerGrouper(encoder=encoder)
            labels = grouper.fit_predict([clip for one in sets for clip in one.data])
            other = np.isin(truth, np.unique(truth)[1::2])
            yield (
                name,
                " and ".join(folders),
                f"{grouper.n_speakers_} for {len(set(truth))}",
                f"{adjusted_rand_score(truth, labels):.3f}",
                f"{adjusted_rand_score(truth[other], labels[other]):.3f}",
            )


def long_meeting(hours):
    """Return a file that repeats an hour of eight people in a room, and its turns."""
    hour, path = CACHE / "1.flac", CACHE / f"{hours}.flac"
    if not hour.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        talk = meeting("other", 0, 3600, 8)
        np.save(CACHE / "turns.npy", np.array(talk.turns, float))
        soundfile.write(hour, talk.samples, RATE)
    if not path.exists():
        samples, _ = soundfile.read(hour, dtype="int16")
        with soundfile.SoundFile(path, "w", RATE, 1) as file:
            for _ in range(hours):
                file.write(samples)
    turns = np.load(CACHE / "turns.npy")
    return path, np.vstack(
        [np.add(turns, [3600 * h, 3600 * h, 0]) for h in range(hours)]
    )


def speed_rows(hours, names):
    path, truth = long_meeting(hours)
    for name in names:
        command = [sys.executable, "-c", DIARIZE_A_FILE, ENCODERS[name], path]
        lines = subprocess.check_output(command).splitlines()
        (seconds, peak), *turns = (tuple(map(float, line.split())) for line in lines)
        errors = diarization_errors(
            truth.tolist(), turns, collar=0.25, skip_overlap=True
        )
        figures = f"{seconds:.1f}", f"{peak:.0f}", count(turns), f"{errors.rate:.1%}"
        yield name, hours, *figures


def main():
    accuracy = (
        *("Encoder", "DER", "Missed, false, confused", "With overlap"),
        *("Number right", "One is one", "Changed by MP3"),
    )
    speed = "Encoder", "Hours", "Seconds", "Peak MB", "Speakers of 8", "DER"
    parts = {
        "meetings": (accuracy, accuracy_rows(real_meetings(), with_mp3=True)),
        "built": (accuracy, accuracy_rows(built_meetings())),
        "clusterers": (("Method", "Built", "Number right", "Real"), clusterer_rows()),
        "groups": (("Encoder", "Clips", "Groups", "ARI", "Other half"), group_rows()),
        "speed": (speed, speed_rows(1, ENCODERS)),
        "hours": (speed, speed_rows(10, ENCODERS)),
    }
    for name in [name for name in parts if name in sys.argv] or parts:
        print_table(*parts[name])


if __name__ == "__main__":
    main()
