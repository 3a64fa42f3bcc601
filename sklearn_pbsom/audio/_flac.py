"""A short cut for a whole, short FLAC file, which FFmpeg's decoder takes in one piece.

That spares opening a container and a return to Python for every packet.
"""

import numpy as np

from ._files import Cursor
from ._inputs import BLOCK_SAMPLES, MAX_RATE, MIN_RATE, Block, Clip
from ._track import frame_samples

_MAX_BYTES = 2**22
# Samples of all channels that a file may expand to, even if its header lies.
_MAX_VALUES = 2**26


def short_flac_blocks(file: Cursor, clip: Clip) -> list[Block] | None:
    """Return the blocks of an intact file, or None to leave it to the general way."""
    is_whole = clip == Clip(clip.path)
    if not is_whole or file.size > _MAX_BYTES or file.peek(0, 4) != b"fLaC":
        return None
    from av import AudioFifo, CodecContext, FFmpegError, Packet

    data = file.peek(0, file.size)
    if data.find(b"fLaC", 4) >= 0:  # Perhaps several files were joined.
        return None
    frame_length, info = int.from_bytes(data[10:12]), int.from_bytes(data[18:26])
    rate, n_channels, length = info >> 44, (info >> 41 & 7) + 1, info % 2**36
    most_frames = np.count_nonzero(np.frombuffer(data, np.uint8) == 0xFF)  # Sync codes.
    if most_frames * frame_length * n_channels > _MAX_VALUES:
        return None
    decoder, fifo = CodecContext.create("flac", "r"), AudioFifo()
    decoder.thread_count = 1
    try:
        for frame in decoder.decode(Packet(data)):
            frame.pts = None
            fifo.write(frame)
    except (FFmpegError, ValueError):
        return None
    if not (0 < length == fifo.samples and MIN_RATE <= rate <= MAX_RATE):
        return None
    frames = fifo.read_many(BLOCK_SAMPLES, partial=True)
    return [Block(frame_samples(frame), rate) for frame in frames]
