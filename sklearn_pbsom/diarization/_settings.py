"""The tuned constants of diarization. A frame is 10 ms, and a block is ten frames."""

from dataclasses import dataclass


@dataclass(frozen=True)
class LinkageSettings:
    """How the vectors of one kind of encoder are joined into voices.

    Likeness is the cosine that two voices would have with unlimited speech, on a
    scale where strangers have 0.
    """

    #: Most frames in one vector, or None for all of a cluster in its passage.
    window_frames: int | None
    #: Frames at which a vector is half voice and half chance.
    half_frames: float
    #: Likeness from which two voices in one recording are one person.
    same_voice: float
    #: They also need this share of the likeness that their own parts have. A clean
    #: recording, or a room that all share, lifts every likeness.
    share_of_own: float
    #: Likeness that a voice is lent, over the weight of its vectors, so that a cough
    #: or a word is no speaker of its own.
    doubt: float
    #: Likeness from which two clips are one person. Microphones and days differ there.
    same_across_clips: float


EMBEDDINGS = LinkageSettings(250, 100, 0.37, 0.6, 0.13, 0.5)
SUPERVECTORS = LinkageSettings(None, 2000, 0.23, 0.4, 0.008, 0.35)


@dataclass(frozen=True)
class DiarizationSettings:
    """What is the same for every encoder."""

    #: Sound that dips this many decibels for fewer frames is breath and room.
    dip_db: float = 25.0
    dip_frames: int = 250
    #: Pieces of this many blocks are joined until there is one cluster for so many
    #: blocks, and a few more. Too many do no harm: their vectors join them later.
    piece_blocks: int = 12
    cluster_blocks: int = 60
    spare_clusters: int = 3
    #: Frames that the Gaussian of all voices is worth in that of a piece or a cluster.
    piece_relevance: float = 30.0
    cluster_relevance: float = 150.0
    #: Runs of this many blocks are held out together, since neighbors are alike.
    fold_blocks: int = 15
    #: Nats that a change of voice costs, and the share of that after so many frames of
    #: pause, where people usually take turns.
    change_cost: float = 60.0
    pause_discount: float = 0.5
    pause_frames: int = 20
    #: Most nats that a block can say against a voice, so that a cough starts no turn.
    max_evidence: float = 20.0
    #: Nats that a block gains from a likeness of `same_voice` to a voice.
    likeness_weight: float = 5.0

    #: Past this many frames of speech, `doubt` grows with the square root:
    #: a longer recording has more odd moments.
    doubt_frames: int = 2000
    #: Most voices that are told apart, which bounds memory and the time of a step.
    max_voices: int = 200
    #: Speech that only this share of strangers would match so well keeps two enrolled
    #: people apart until they are named. It is lax, since a wrong hint is dropped then.
    hint_rate: float = 0.15
    #: Voices are first named at this multiple of `same_voice`, since names can join
    #: them later and nothing can part them.
    naming_likeness: float = 1.3
    #: A second voice gets a name only with this multiple of `same_voice` to the first.
    namesake_likeness: float = 0.4

    #: A pause of this many frames ends a turn; one between sentences is mostly shorter.
    #: A turn needs this many frames of speech.
    gap_frames: int = 95
    turn_frames: int = 20
    #: Frames by which a turn reaches into a gap, to hold soft onsets and endings.
    margin_frames: int = 10

    #: A channel leads in a frame with this many times the energy of any other (10 dB).
    lead_ratio: float = 10.0
    #: Channels hold different people if one of them leads in this share of the speech,
    #: and at least two lead for so many frames, within the first so many.
    led_share: float = 0.6
    lead_frames: int = 50
    probe_frames: int = 30_000


SETTINGS = DiarizationSettings()
