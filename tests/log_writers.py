"""Writes small flight logs in each format, for the readers to read."""

import itertools
import struct
import zlib

import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

# Blackbox

BLACKBOX_START = b"H Product:Blackbox flight data recorder by Nicholas Sherlock\n"
BLACKBOX_END = b"E\xffEnd of log\0"
BETAFLIGHT = {
    "Data version": 2,
    "P interval": 4,
    "Firmware revision": "Betaflight 4.5.1 (77d01ba3b) STM32H743",
    "minthrottle": 1070,
    "maxthrottle": 2000,
    "motorOutput": "48,2048",
    "vbatref": 1600,
    "gyro_scale": "0x3f800000",
    "acc_1G": 2048,
    "motor_poles": 14,
}


def unsigned(value):
    value %= 2**32
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + unsigned(value >> 7)


def signed(value):
    return unsigned(2 * value if value >= 0 else -2 * value - 1)


def fits(value, bits):
    return -(2**bits) <= 2 * value < 2**bits if bits else value == 0


def bit_string(*parts):
    """Pairs of a value and its width, highest bit first, filled up to whole bytes."""
    text = "".join(format(value % 2**bits, f"0{bits}b") for value, bits in parts if bits)
    return bytes(int(text[first : first + 8].ljust(8, "0"), 2) for first in range(0, len(text), 8))


def three(values, uneven):
    a, b, c = values
    if all(fits(value, 2) for value in values):
        return bit_string((0, 2), (a, 2), (b, 2), (c, 2))
    if uneven:
        for tag, widths in (1, (5, 5, 4)), (2, (8, 7, 7)):
            if all(map(fits, values, widths, strict=True)):
                return bit_string((tag, 2), *zip(values, widths, strict=True))
    elif all(fits(value, 4) for value in values):
        return bit_string((1, 2), (0, 2), (a, 4), (b, 4), (c, 4))
    elif all(fits(value, 6) for value in values):
        return bit_string((2, 2), (a, 6), (b, 8), (c, 8))
    sizes = [next(size for size in (1, 2, 3, 4) if fits(value, 8 * size)) for value in values]
    lead = bit_string((3, 2), *[(size - 1, 2) for size in reversed(sizes)])
    return lead + b"".join(v.to_bytes(n, "little", signed=True) for v, n in zip(values, sizes, strict=True))


def four(values):
    widths = [next(bits for bits in (0, 4, 8, 16) if fits(value, bits)) for value in values]
    tags = [((0, 4, 8, 16).index(bits), 2) for bits in reversed(widths)]
    return bit_string(*tags, *zip(values, widths, strict=True))


def packed(values, encodings):
    content = b""
    for code, pairs in itertools.groupby(zip(encodings, values, strict=True), key=lambda pair: pair[0]):
        size = {6: 8, 7: 3, 8: 4, 10: 3}.get(code, 1)
        for group in itertools.batched([value for _, value in pairs], size, strict=False):
            if code == 0 or (code == 6 and len(group) == 1):
                content += signed(group[0])
            elif code == 1:
                content += unsigned(group[0])
            elif code == 3:
                content += unsigned(-group[0] % 2**14)
            elif code == 6:
                content += bytes([sum(1 << n for n, value in enumerate(group) if value)])
                content += b"".join(signed(value) for value in group if value)
            elif code == 8:
                content += four(group)
            elif code != 9:
                content += three(group, uneven=code == 10)
    return content


def blackbox_parts(columns, codes=None, header=None, run=8):
    """The header and the frames. `codes` has a field's I predictor and encoding, and then those of P."""
    header = {key: value for key, value in (BETAFLIGHT | (header or {})).items() if value is not None}
    names = list(columns)
    codes = [({"time": (0, 1, 2, 0)} | (codes or {})).get(name, (0, 0, 3, 0)) for name in names]
    lines = {"Field I name": names, "Field I signed": [int(name != "time") for name in names]}
    for place, line in enumerate(["I predictor", "I encoding", "P predictor", "P encoding"]):
        lines[f"Field {line}"] = [code[place] for code in codes]
    lines |= {"Field S encoding": [1, 1, 7, 7, 7], "Field G encoding": [1, 1, 0]}
    header |= {key: ",".join(map(str, values)) for key, values in lines.items()}
    rows, frames = np.column_stack(list(columns.values())).astype(np.int64).tolist(), []
    for number, row in enumerate(rows):
        step = number % run
        last, before = rows[number - min(step, 1)], rows[number - min(step, 2)]
        motor = row[names.index("motor[0]")] if "motor[0]" in names else 0
        errors = []
        for value, a, b, code in zip(row, last, before, codes, strict=True):
            guesses = {0: 0, 1: a, 2: 2 * a - b, 3: int((a + b) / 2), 4: 1070, 5: motor, 6: a + 4, 8: 1500}
            error = value - (guesses | {9: 1600, 11: 48})[code[2 if step else 0]]
            errors.append((error + 2**31) % 2**32 - 2**31)
        frames.append((b"P" if step else b"I") + packed(errors, [code[3 if step else 1] for code in codes]))
    return "".join(f"H {key}:{value}\n" for key, value in header.items()).encode(), frames


def blackbox_log(columns, codes=None, header=None):
    head, frames = blackbox_parts(columns, codes, header)
    return BLACKBOX_START + head + b"".join(frames) + BLACKBOX_END


# ULog


def ulog_message(letter, body):
    return struct.pack("<Hc", len(body), letter) + body


def ulog_log(topics, parameters, hardware="PX4_FMU_V6C"):
    """`topics` is pairs of a name and its columns. A column of two axes is an array."""
    types = {"u": ("uint64_t", "<u8"), "i": ("int32_t", "<i4"), "f": ("float", "<f4"), "b": ("bool", "u1")}

    def keyed(letter, key, value):
        return ulog_message(letter, bytes([len(key)]) + key.encode() + value)

    head = (
        b"ULog\x01\x12\x35\x01" + bytes(8) + keyed(b"I", f"char[{len(hardware)}] ver_hw", hardware.encode())
    )
    for name, value in parameters.items():
        kind, letter = ("float", "<f") if isinstance(value, float) else ("int32_t", "<i")
        head += keyed(b"P", f"{kind} {name}", struct.pack(letter, value))
    subscriptions, data = b"", []
    for number, (name, columns) in enumerate(topics):
        fields = ""
        for field, values in columns.items():
            length = f"[{values.shape[1]}]" if values.ndim == 2 else ""
            fields += f"{types[values.dtype.kind][0]}{length} {field};"
        head += ulog_message(b"F", f"{name}:{fields}".encode())
        instance = [earlier for earlier, _ in topics[:number]].count(name)
        subscriptions += ulog_message(b"A", struct.pack("<BH", instance, number) + name.encode())
        for row, time in enumerate(columns["timestamp"]):
            body = b"".join(
                each[row].astype(types[each.dtype.kind][1]).tobytes() for each in columns.values()
            )
            data.append((time, ulog_message(b"D", struct.pack("<H", number) + body)))
    return head + subscriptions + b"".join(message for _, message in sorted(data))


# DataFlash


def dataflash_log(messages, parameters, greeting="ArduCopter V4.6.2 (1ebd4d99)"):
    """`messages` has each name's letters of format, its fields, and its rows, each led by a time."""
    letters = str.maketrans({"N": "16s", "Z": "64s", "c": "h", "C": "H", "e": "i"})
    messages = {
        "PARM": ("QNf", "TimeUS,Name,Value", [(0, name.encode(), each) for name, each in parameters.items()]),
        "MSG": ("QZ", "TimeUS,Message", [(0, greeting.encode())]),
    } | messages
    define = struct.Struct("<3sBB4s16s64s").pack
    head, data = define(b"\xa3\x95\x80", 128, 89, b"FMT", b"BBnNZ", b"Type,Length,Name,Format,Columns"), []
    for number, (name, (form, fields, rows)) in enumerate(messages.items(), 1):
        record = struct.Struct("<3s" + form.translate(letters))
        head += define(b"\xa3\x95\x80", number, record.size, name.encode(), form.encode(), fields.encode())
        data += [(row[0], record.pack(bytes([0xA3, 0x95, number]), *row)) for row in rows]
    return head + b"".join(message for _, message in sorted(data, key=lambda pair: pair[0]))


# Bags


def bag_types(is_ros1):
    types = get_typestore(Stores.ROS1_NOETIC if is_ros1 else Stores.ROS2_JAZZY)
    for name, fields in (
        ("RCOut", "uint16[] channels"),
        ("ExtendedState", "uint8 vtol_state\nuint8 landed_state"),
    ):
        types.register(get_types_from_msg(f"std_msgs/Header header\n{fields}", f"mavros_msgs/msg/{name}"))
    return types


def bag_message(types, kind, values):
    """Fields that `values` does not name are zero or empty."""
    fields = {}
    for name, (node, detail) in types.fielddefs[kind][1]:
        if node.name == "NAME":
            fields[name] = bag_message(types, detail, values.get(name, {}))
        elif node.name == "BASE":
            fields[name] = values.get(name, "" if detail[0] == "string" else 0)
        else:
            (_, (element, _)), length = detail
            fields[name] = np.array(values.get(name, [0] * length), element)
    return types.types[kind](**fields)


def write_bag(path, storage, topics, types=None, definition=None):
    """`topics` has each topic's kind, and pairs of a time in seconds and the fields' values."""
    is_ros1 = storage.startswith("ros1")
    types = types or bag_types(is_ros1)
    kind, _, packing = storage.partition("+")
    if is_ros1:
        writer = rosbag1.Writer(path)
        writer.chunk_threshold = 4000
        if packing:
            writer.set_compression(writer.CompressionFormat[packing.upper()])
    else:
        writer = rosbag2.Writer(path, version=9, storage_plugin=rosbag2.StoragePlugin[kind.upper()])
        if packing:
            writer.set_compression(rosbag2.CompressionMode[packing.upper()], rosbag2.CompressionFormat.ZSTD)
    serialize = types.serialize_ros1 if is_ros1 else types.serialize_cdr
    described = {"typestore": types}
    if definition:
        described = {"msgdef": definition, "md5sum" if is_ros1 else "rihs01": "RIHS01_" + "0" * 64}
    with writer:
        messages = []
        for name, (kind, rows) in topics.items():
            connection = writer.add_connection(name, kind, **described)
            for time, values in rows:
                seconds, nanoseconds = divmod(round(time * 1e9), 10**9)
                stamped = {"header": {"stamp": {"sec": seconds, "nanosec": nanoseconds}}} | values
                content = serialize(bag_message(types, kind, stamped), kind)
                messages.append((round(time * 1e9) + 30_000_000, connection, content))
        for recorded, connection, content in sorted(messages, key=lambda message: message[0]):
            writer.write(connection, recorded, content)
    return path


# The Crazyflie's SD card


def sd_card_log(records):
    """The log, and the size of its header. A record is microseconds, a float and a short."""
    head = b"\xbc" + struct.pack("<HHH", 2, 1, 1) + b"fixedFrequency\0" + b"\2\0a.x(f)\0b(h)\0"
    content = head + b"".join(struct.pack("<HQfh", 1, *record) for record in records)
    return content + struct.pack("<I", zlib.crc32(content)), len(head)
