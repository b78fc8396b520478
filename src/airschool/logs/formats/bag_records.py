"""Takes the messages out of the three kinds of file that ROS records to, from first to last.

The readers of rosbags need the index at a bag's end, which is missing when a recording was cut off. They also
unpack a chunk to whatever size it grows to. These need no index, and have limits.
"""

import bz2
import contextlib
import io
import sqlite3
import struct
import zlib
from collections.abc import Callable
from compression import zstd
from pathlib import Path
from typing import BinaryIO, NamedTuple

from airschool.core.errors import InputError
from airschool.logs.formats import common

ROS1_MAGIC, MCAP_MAGIC, SQLITE_MAGIC = b"#ROSBAG V2.0\n", b"\x89MCAP0\r\n", b"SQLite format 3\0"
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
MAX_BYTES = 64 * 2**30  # Bags often hold video.
MAX_CHUNK = 256 * 2**20
MAX_MESSAGE = 2**16  # bytes, of the kinds that we read
_MAX_GROWTH = 200  # times the file's size, when it is unpacked

_MESSAGE_1, _CHUNK_1, _CONNECTION_1 = b"\x02", b"\x05", b"\x07"
_FOOTER, _SCHEMA, _CHANNEL, _MESSAGE, _CHUNK, _DATA_END = 2, 3, 4, 5, 6, 15


class BagTopic(NamedTuple):
    name: str
    kind: str  # such as sensor_msgs/msg/Imu
    definition: str  # empty if the bag has none
    is_ros1: bool


type Receiver = Callable[[float, bytes], None]  # takes the time of recording, in seconds, and the message
type _Walk = Callable[[BinaryIO, bool], None]  # reads records: the file's, or those within a chunk
type Subscriber = Callable[[BagTopic], Receiver | None]


def scan(path: Path, subscribe: Subscriber) -> list[str]:
    """Hands each message to the receiver of its topic, if it has one. Returns notes on damage."""
    size = common.checked_size(path, MAX_BYTES)
    with path.open("rb") as file:
        start = file.read(len(SQLITE_MAGIC))
        if start == SQLITE_MAGIC:
            return _scan_database(path, subscribe)
        scanner = _Scanner(subscribe, MAX_CHUNK + _MAX_GROWTH * size)
        if start.startswith(ROS1_MAGIC):
            file.seek(len(ROS1_MAGIC))
            scanner.attempt(scanner.ros1, file)
        elif start.startswith(MCAP_MAGIC):
            file.seek(len(MCAP_MAGIC))
            scanner.attempt(scanner.mcap, file)
        else:
            raise InputError(f"{path} is not a ROS bag.")
    return list(dict.fromkeys(scanner.notes))


class _Scanner:
    def __init__(self, subscribe: Subscriber, allowance: int) -> None:
        self.subscribe, self.allowance = subscribe, allowance
        self.receivers: dict[int, Receiver | None] = {}
        self.schemas: dict[int, tuple[str, str]] = {}
        self.notes: list[str] = []

    def attempt(self, walk: _Walk, file: BinaryIO, inner: bool = False) -> None:
        """A fault ends a chunk, and the next is still read. Outside the chunks, it ends the file."""
        try:
            walk(file, inner)
        except InputError:
            raise
        except EOFError:
            self.notes.append(common.DAMAGED if inner else common.CUT_OFF)
        except KeyError, ValueError, struct.error:
            self.notes.append(common.DAMAGED)

    def chunk(self, walk: _Walk, packed: bytes, method: str, whole: bool, checksum: int = 0) -> None:
        content = unpacked(packed, method, min(MAX_CHUNK, self.allowance))
        self.allowance -= len(content)
        if self.allowance <= 0:
            raise InputError(f"The bag unpacks to more than the limit of {_MAX_GROWTH} times its size.")
        if not whole:
            with contextlib.suppress(EOFError, KeyError, struct.error):
                walk(io.BytesIO(content), True)
            raise EOFError
        if (packed and not content) or checksum not in (0, zlib.crc32(content)):
            self.notes.append(common.DAMAGED)
        else:
            self.attempt(walk, io.BytesIO(content), True)

    def ros1(self, file: BinaryIO, inner: bool) -> None:
        while lead := file.read(4):
            header = _fields(_exactly(file, _number(lead, 4)))
            size = _number(file.read(4), 4)
            if header[b"op"] == _CHUNK_1 and not inner:
                # A chunk that was never closed has a size of 0, and runs to the end of the file.
                packed = file.read(min(size or MAX_CHUNK, MAX_CHUNK))
                self.chunk(self.ros1, packed, header[b"compression"].decode(), len(packed) == size)
                continue
            body = _exactly(file, size)
            if header[b"op"] == _MESSAGE_1:
                if receive := self.receivers.get(_number(header[b"conn"], 4)):
                    seconds, nanoseconds = struct.unpack("<II", header[b"time"])
                    receive(seconds + nanoseconds * 1e-9, body)
            elif header[b"op"] == _CONNECTION_1 and _number(header[b"conn"], 4) not in self.receivers:
                kind = _fields(body)[b"type"].decode().replace("/", "/msg/")
                topic = BagTopic(header[b"topic"].decode(), kind, "", True)
                self.receivers[_number(header[b"conn"], 4)] = self.subscribe(topic)

    def mcap(self, file: BinaryIO, inner: bool) -> None:
        while lead := file.read(1):
            code, size = lead[0], _number(file.read(8), 8)
            if code in (_DATA_END, _FOOTER) and not inner:
                return
            if code == 0:
                raise ValueError
            if code == _CHUNK and not inner:
                body = io.BytesIO(file.read(min(size, MAX_CHUNK)))
                whole = len(body.getbuffer()) == size
                body.seek(24)  # past its times and its size
                checksum, method = _number(body.read(4), 4), _string(body)
                body.seek(8, io.SEEK_CUR)
                self.chunk(self.mcap, body.read(), method, whole, checksum)
            else:
                self.mcap_record(code, _exactly(file, size))
        if not inner:
            raise EOFError

    def mcap_record(self, code: int, record: bytes) -> None:
        if code == _MESSAGE:
            channel, _, logged, _ = struct.unpack_from("<HIQQ", record)
            if receive := self.receivers.get(channel):
                receive(logged * 1e-9, record[22:])
        elif code in (_SCHEMA, _CHANNEL):
            body = io.BytesIO(record)
            number = _number(body.read(2), 2)
            if code == _SCHEMA:
                kind, _, definition = _string(body), _string(body), _string(body)
                self.schemas[number] = kind, definition
            elif number not in self.receivers:
                kind, definition = self.schemas.get(_number(body.read(2), 2), ("", ""))
                name, is_ros1 = _string(body), _string(body) == "ros1"
                kind = kind if "/msg/" in kind else kind.replace("/", "/msg/")
                self.receivers[number] = self.subscribe(BagTopic(name, kind, definition, is_ros1))


def unpacked(packed: bytes, method: str, limit: int) -> bytes:
    """At most `limit` bytes of what was packed, and none if it is damaged."""
    if method in ("", "none"):
        return packed
    unpackers = {
        "bz2": bz2.BZ2Decompressor,
        "zstd": zstd.ZstdDecompressor,
        "lz4": common.library("lz4.frame").LZ4FrameDecompressor,
    }
    try:
        return unpackers[method]().decompress(packed, max_length=limit)
    except KeyError, OSError, RuntimeError, zstd.ZstdError:
        return b""


def _exactly(file: BinaryIO, size: int) -> bytes:
    if size > MAX_CHUNK:
        raise ValueError
    content = file.read(size)
    if len(content) < size:
        raise EOFError
    return content


def _number(content: bytes, size: int) -> int:
    if len(content) != size:
        raise EOFError
    return int.from_bytes(content, "little")


def _string(file: BinaryIO) -> str:
    return _exactly(file, _number(file.read(4), 4)).decode(errors="replace")


def _fields(header: bytes) -> dict[bytes, bytes]:
    """A ROS 1 header is a row of name=value, each led by its length."""
    fields, place = {}, 0
    while place < len(header):
        end = place + 4 + struct.unpack_from("<I", header, place)[0]
        name, value = header[place + 4 : end].split(b"=", 1)
        fields[name], place = value, end
    return fields


def _scan_database(path: Path, subscribe: Subscriber) -> list[str]:
    # As an immutable file, it is given no journal or lock file.
    with contextlib.closing(sqlite3.connect(f"{path.resolve().as_uri()}?immutable=1", uri=True)) as database:
        database.setconfig(sqlite3.SQLITE_DBCONFIG_ENABLE_VIEW, False)  # A view is a program.
        database.setconfig(sqlite3.SQLITE_DBCONFIG_TRUSTED_SCHEMA, False)
        database.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, 2**20)
        database.execute("PRAGMA writable_schema = ON")  # Without this, SQLite will not open a cut-off file.
        # Damaged pages can form a loop. A sound file takes far fewer steps than it has bytes.
        steps = iter(range(100 + path.stat().st_size // 1000))
        database.set_progress_handler(lambda: next(steps, None) is None, 1000)
        definitions = {}
        with contextlib.suppress(sqlite3.DatabaseError):  # Bags have had them since ROS 2 Iron.
            query = "SELECT topic_type, encoded_message_definition FROM message_definitions"
            definitions = dict(database.execute(query))
        receivers = {}
        for number, name, kind in database.execute("SELECT id, name, type FROM topics").fetchall():
            if receive := subscribe(BagTopic(str(name), str(kind), str(definitions.get(kind, "")), False)):
                receivers[number] = receive
        marks = ", ".join("?" * len(receivers))
        query = f"SELECT topic_id, timestamp, data FROM messages NOT INDEXED WHERE topic_id IN ({marks})"
        try:
            for number, logged, message in database.execute(query, list(receivers)):
                if isinstance(logged, int) and isinstance(message, bytes):
                    receivers[number](logged * 1e-9, message)
        except sqlite3.DatabaseError:
            return ["The log is cut off or damaged. It was read up to the fault."]
    return []
