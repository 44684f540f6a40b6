"""Sending an ISMRMRD file as a scanner would."""

import socket
import time
from pathlib import Path

from ..arguments import require_within
from ..errors import InputError
from ..io.reading import reading

ANSWER_SECONDS = 600  # the server closes only after it has calibrated and saved


def replay(kspace: Path | str, port: int = 9002, host: str = "127.0.0.1", speed: float = 1.0) -> int:
    """Send one readout per repetition time, or `speed` times as fast, and return how many were sent."""
    require_within("speed", speed, 0.001, 1e9)
    import ismrmrd

    with reading(Path(kspace), "an ISMRMRD file"), ismrmrd.File(str(kspace), "r") as file:
        dataset = file[next(iter(file))]
        header, acquisitions = dataset.header, dataset.acquisitions[:]
    if not (header.sequenceParameters and header.sequenceParameters.TR):
        raise InputError("Replay needs a TR in the file's header. Convert it with one.")
    interval = header.sequenceParameters.TR[0] / 1000 / speed
    try:
        with socket.create_connection((host, port), ANSWER_SECONDS) as connection, connection.makefile("wb") as stream:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            serializer, start = ismrmrd.ProtocolSerializer(stream), time.perf_counter()
            serializer.serialize(header)
            for sent, acquisition in enumerate(acquisitions, 1):
                time.sleep(max(start + sent * interval - time.perf_counter(), 0))
                serializer.serialize(acquisition)
                stream.flush()
            serializer.close()
            connection.recv(2)
    except (OSError, OverflowError) as error:
        raise InputError(
            f"The stream to {host} port {port} failed ({error}). Start `cmetainr track --listen`, or see its log."
        ) from error
    return len(acquisitions)
