"""A second reader, written from docs/reference/format.md. It shares no code with the product.

It asserts the pages' rules as it reads. It holds whole shards in memory and decodes JPEGs bit by bit, so give
it small datasets.

    dataset = Dataset(folder)  # Checks the chain of hashes, the chunks and the tars' headers.
    check_seek_points(dataset.samples[0])
"""

import io
import json
import math
import re
import struct
import subprocess
import tarfile
import tempfile
from dataclasses import dataclass
from pathlib import Path

import xxhash

# Conventions


def ceil_div(a, b):
    return -(-a // b)


def digest(data, seed=0):
    return xxhash.xxh3_64_intdigest(data, seed)


def from_hex(text):
    assert re.fullmatch("[0-9a-f]{16}", text), text
    return int(text, 16)


def u64(*values):
    return struct.pack(f"<{len(values)}Q", *values)


def varint(value):
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def string(text):
    return varint(len(text.encode())) + text.encode()


class Cursor:
    def __init__(self, data):
        self.data, self.at = data, 0

    def done(self):
        return self.at == len(self.data)

    def take(self, size):
        self.at += size
        assert self.at <= len(self.data), "the data ends early"
        return self.data[self.at - size : self.at]

    def number(self, code):
        return struct.unpack("<" + code, self.take(struct.calcsize("<" + code)))[0]

    def varint(self):
        byte = self.number("B")
        return byte if byte < 128 else byte - 128 | self.varint() << 7

    def string(self):
        return self.take(self.varint())


# The manifest


def read_splits(folder):
    listed = json.loads((Path(folder) / "splits.json").read_bytes())
    assert (listed["format"], listed["version"]) == ("shardpack-splits", 1)
    return {name: Dataset(Path(folder) / name) for name in listed["splits"]}


def fingerprint(shards):
    result = 0
    for shard in shards:
        result = digest(u64(result, from_hex(shard["hash"]), shard["samples"]))
    return result


def manifest_checksum(manifest):
    data = bytearray(u64(from_hex(manifest["seed"]), manifest["short_side"], manifest["quality"]))
    for names in (manifest["classes"], manifest["fields"]):
        data += varint(len(names)) + b"".join(map(string, names))
    for shard in manifest["shards"]:
        data += string(shard["name"]) + u64(shard["samples"], shard["bytes"], shard["tar_bytes"])
        data += u64(from_hex(shard["hash"]), shard["index_bytes"], from_hex(shard["index_hash"]))
    return digest(data)


def full_checksum(manifest):
    data = bytearray(u64(manifest_checksum(manifest)) + varint(len(manifest["columns"])))
    for column in manifest["columns"]:
        data += string(column["name"]) + string(column["type"]) + varint(int(column["from_json"]))
        data += string(column.get("grouped_by", ""))
    for shard in manifest["shards"]:
        for key in ("removed", "first_hash", "first_tar_bytes", "columns_bytes", "columns_hash"):
            data += u64(from_hex(shard[key]) if key in shard and key.endswith("hash") else shard.get(key, 0))
        data += string(shard.get("index_folder", ""))
    return digest(data)


class Dataset:
    def __init__(self, folder):
        self.manifest = manifest = json.loads((Path(folder) / "manifest.json").read_bytes())
        assert (manifest["format"], manifest["version"]) == ("shardpack", 1)
        keys = {key for shard in manifest["shards"] for key in shard}
        features = {"removed": "removed_samples", "index_folder": "index_folder"}
        assert manifest["required_features"] == [name for key, name in features.items() if key in keys]
        if "columns" in manifest or keys & {"first_hash", "columns_hash"}:
            assert from_hex(manifest["full_checksum"]) == full_checksum(manifest)
        assert from_hex(manifest["checksum"]) == manifest_checksum(manifest)
        assert from_hex(manifest["fingerprint"]) == fingerprint(manifest["shards"])
        self.shards = [Shard(Path(folder), n, entry) for n, entry in enumerate(manifest["shards"])]
        self.samples = [sample for shard in self.shards for sample in shard.samples]  # by id
        assert len(self.samples) == manifest["samples"]
        assert manifest["fields"] == sorted({field for sample in self.samples for field in sample.members})
        assert all(REMOVED <= sample.label < len(manifest["classes"]) for sample in self.samples)


# Shards and indexes

CHUNKS, MEMBERS, LABELS, SOURCES, IMAGES, SEEK_POINTS, CONTENT_HASHES = range(1, 8)
REMOVED = -2
IMAGE_FORMATS = [None, "JPEG", "PNG", "WebP", "TIFF", "GIF", "BMP", "PNM", "AVIF"]
IMAGE_FIELDS = ["jpg", "jpeg", "webp", "tiff", "tif", "bmp", "ppm", "png", "gif", "pgm", "pbm"]
LATER_IMAGE_FIELDS = ["jfif", "jpe", "pnm", "avif"]
IMAGE_FIELDS += LATER_IMAGE_FIELDS


@dataclass
class Chunk:
    stored: bytes
    tar_start: int
    tar_end: int


@dataclass
class Sample:
    key: str
    members: dict  # field -> bytes, in the shard's order
    chunks: set  # the numbers of those that hold its members
    label: int
    source: bytes
    image: tuple  # format, EXIF orientation, width, height
    seek_record: bytes = b""
    columns: dict | None = None  # name -> value, without nulls

    def main_image(self):
        """The field that a recipe decodes, or None."""

        def rank(field):
            number = re.match(r"(\d+)\.", field)
            is_mask = bool(re.match(r"(\d+\.)?mask\.", field))
            extension = field.rpartition(".")[2]
            frame = int(number[1]) if number else math.inf
            return (
                is_mask,
                extension in LATER_IMAGE_FIELDS,
                "." in field,
                frame,
                IMAGE_FIELDS.index(extension),
            )

        return min((f for f in self.members if f.rpartition(".")[2] in IMAGE_FIELDS), key=rank, default=None)

    def content_hash(self):
        images = [f for f in self.members if f.rpartition(".")[2] in IMAGE_FIELDS]
        seeds = {f: digest(f.rpartition(".")[0].encode()) if "." in f else 0 for f in images}
        images = [f for f in images if not re.match(r"(\d+\.)?mask\.", f)]
        return sum(digest(self.members[f], seeds[f]) for f in images) % 2**64

    def metadata(self):
        """Only samples that the packer wrote have it."""
        return json.loads(self.members["shardpack.json" if "shardpack.json" in self.members else "json"])


def read_sections(index, entry):
    """Kind -> content, in the file's order."""
    cursor = Cursor(index)
    assert len(index) == entry["index_bytes"]
    assert cursor.take(8) == b"SHPKIDX1"
    assert cursor.number("I") == entry["samples"]
    table = [(cursor.number("I"), cursor.number("Q"), cursor.number("Q")) for _ in range(cursor.number("I"))]
    assert cursor.at <= 4096
    assert digest(index[: cursor.at]) == from_hex(entry["index_hash"])
    sections = {}
    for kind, size, expected in table:
        assert kind not in sections
        sections[kind] = cursor.take(size)
        assert digest(sections[kind]) == expected, f"section {kind}"
    assert cursor.done()
    assert digest(sections[CHUNKS]) == from_hex(entry["hash"])
    return sections


def read_chunks(section, stored):
    table, file, chunks, tar_at = Cursor(section), Cursor(stored), [], 0
    while not table.done():
        data, tar_bytes = file.take(table.varint()), table.varint()
        assert digest(data) == table.number("Q"), f"chunk {len(chunks)}"
        chunks.append(Chunk(data, tar_at, tar_at + tar_bytes))
        tar_at += tar_bytes
    assert file.done()
    return chunks


def decompress(chunks):
    *content, seek_table = chunks
    entries = b"".join(struct.pack("<II", len(f.stored), f.tar_end - f.tar_start) for f in content)
    entries += struct.pack("<IBI", len(content), 0, 0x8F92EAB1)
    assert seek_table.stored == struct.pack("<II", 0x184D2A5E, len(entries)) + entries
    assert seek_table.tar_start == seek_table.tar_end
    for chunk in content:
        magic, descriptor = struct.unpack_from("<IB", chunk.stored)
        assert magic == 0xFD2FB528
        assert descriptor & 0xE0, "no content size"
        assert descriptor & 4, "no checksum"
    with tempfile.TemporaryDirectory() as folder:  # Each chunk alone, but with one process.
        paths = [Path(folder, f"{number}.zst") for number in range(len(content))]
        for path, chunk in zip(paths, content, strict=True):
            path.write_bytes(chunk.stored)
        subprocess.run(["zstd", "-dq", *paths], check=True)
        parts = [path.with_suffix("").read_bytes() for path in paths]
    assert [len(part) for part in parts] == [chunk.tar_end - chunk.tar_start for chunk in content]
    return b"".join(parts)


def read_words(cursor, count):
    planes = cursor.take(8 * count)
    return [planes[i::count] for i in range(count)]


def read_block(block, kind, count):
    """A value or None for each sample."""
    cursor, is_list = Cursor(block), kind.endswith(" list")
    present = cursor.take(count)
    lengths = (
        [int.from_bytes(word, "little") for word in read_words(cursor, count)] if is_list else [1] * count
    )
    code = {"bool": "?7x", "integer": "q", "float": "d", "text": "Q"}[kind.removesuffix(" list")]
    values = [struct.unpack("<" + code, word)[0] for word in read_words(cursor, sum(lengths))]
    items = iter([cursor.take(size).decode() for size in values] if code == "Q" else values)
    assert cursor.done()
    lists = [[next(items) for _ in range(length)] for length in lengths]
    return [(each if is_list else each[0]) if has else None for each, has in zip(lists, present, strict=True)]


def read_columns(data, entry):
    cursor, blocks, columns = Cursor(data), [], {}
    assert len(data) == entry["columns_bytes"]
    assert cursor.take(8) == b"SHPKCOL1"
    size = cursor.number("I")
    assert digest(data[:size]) == from_hex(entry["columns_hash"])
    assert (cursor.number("Q"), cursor.varint()) == (from_hex(entry["hash"]), entry["samples"])
    while cursor.at < size:
        blocks.append(
            (cursor.string(), cursor.string(), cursor.varint(), cursor.varint(), cursor.number("Q"))
        )
    for name, kind, stored_bytes, block_bytes, expected in blocks:
        stored = cursor.take(stored_bytes)
        assert digest(stored) == expected
        block = subprocess.run(["zstd", "-dc"], input=stored, capture_output=True, check=True).stdout
        assert len(block) == block_bytes
        columns[name.decode()] = read_block(block, kind.decode(), entry["samples"])
    assert cursor.done()
    return columns


def split_name(name):
    """A member's key and field. One is empty if it belongs to no sample."""
    folder, slash, last = name.rpartition("/")
    stem, _, field = last.partition(".")
    return (folder + slash + stem if stem and not re.match(r"__.*__(/|$)", name) else ""), field.lower()


class Shard:
    def __init__(self, folder, number, entry):
        self.path, self.entry = folder / entry["name"], entry
        index = folder / entry.get("index_folder", "") / f"shard-{number:06d}.idx"
        self.sections = read_sections(index.read_bytes(), entry)
        stored = self.path.read_bytes()
        assert len(stored) == entry["bytes"]
        self.chunks = read_chunks(self.sections[CHUNKS], stored)
        self.tar = decompress(self.chunks) if entry["name"].endswith(".zst") else stored
        assert len(self.tar) == entry["tar_bytes"] == self.chunks[-1].tar_end
        with tarfile.open(fileobj=io.BytesIO(self.tar), mode="r:") as archive:
            self.headers = {header.offset_data: header for header in archive if header.isfile()}
        self.samples = self._read_samples(entry["samples"])
        if SEEK_POINTS in self.sections:
            self._read_seek_records(index.with_suffix(".seek").read_bytes())
        if CONTENT_HASHES in self.sections:
            assert self.sections[CONTENT_HASHES] == u64(*(sample.content_hash() for sample in self.samples))
        columns = {}
        if "columns_hash" in entry:
            columns = read_columns(
                (folder / f"shard-{number:06d}.{entry['columns_hash']}.col").read_bytes(), entry
            )
        for row, sample in enumerate(self.samples):
            sample.columns = {name: cells[row] for name, cells in columns.items() if cells[row] is not None}
            assert (sample.label == REMOVED) == (not sample.members) == (list(sample.columns) == [""])
        assert entry.get("removed", 0) == sum(sample.label == REMOVED for sample in self.samples)

    def _read_samples(self, count):
        cursors = members, labels, sources, images = [
            Cursor(self.sections[kind]) for kind in (MEMBERS, LABELS, SOURCES, IMAGES)
        ]
        fields = [members.string().decode() for _ in range(members.varint())]
        samples, end = [], 0
        for _ in range(count):
            content, chunks, keys = {}, set(), set()
            for _ in range(members.varint()):
                field, start = fields[members.varint()], end + members.varint()
                end = start + members.varint()
                chunk = next(n for n, chunk in enumerate(self.chunks) if chunk.tar_end >= end)
                assert self.chunks[chunk].tar_start <= start, "a member crosses chunks"
                header = self.headers[start]
                assert header.size == end - start
                assert split_name(header.name)[1] == field
                assert field not in content
                content[field] = self.tar[start:end]
                chunks.add(chunk)
                keys.add(split_name(header.name)[0])
            (key,) = keys or {""}
            image = IMAGE_FORMATS[images.number("B")], images.number("B"), images.varint(), images.varint()
            samples.append(Sample(key, content, chunks, labels.number("i"), sources.string(), image))
        assert all(cursor.done() for cursor in cursors)
        assert all(sample.label == int(sample.members.get("cls", -1)) for sample in samples if sample.members)
        named = [header for header in self.headers.values() if all(split_name(header.name))]
        assert len(named) == sum(len(sample.members) for sample in samples), "the index lacks a member"
        return samples

    def _read_seek_records(self, seek_file):
        table, file = Cursor(self.sections[SEEK_POINTS]), Cursor(seek_file)
        for sample in self.samples:
            sample.seek_record = file.take(table.varint())
            if sample.seek_record:
                assert digest(sample.seek_record) == table.number("Q")
        assert table.done()
        assert file.done()


# Seek points


class Jpeg:
    """A sequential Huffman JPEG of one scan, as ITU T.81 defines it."""

    def __init__(self, data):
        tables, at, marker = {}, 2, None
        self.restart_interval = 0
        while marker != 0xDA:
            while data[at + 1] == 0xFF:  # Fill bytes.
                at += 1
            _, marker, length = struct.unpack_from(">BBH", data, at)
            segment, at = data[at + 4 : at + 2 + length], at + 2 + length
            if marker in (0xC0, 0xC1):
                height, width = struct.unpack_from(">HH", segment, 1)
                sampling = [divmod(byte, 16) for byte in segment[7::3]]
            elif marker == 0xDD:
                self.restart_interval = int.from_bytes(segment, "big")
            elif marker == 0xC4:
                tables |= self._huffman_tables(Cursor(segment))
        if len(sampling) == 1:
            sampling = [(1, 1)]
        self.entropy_data = data[at:]
        self.mcus_across = ceil_div(width, 8 * sampling[0][0])
        self.mcus_down = ceil_div(height, 8 * sampling[0][1])
        self.components = [  # blocks in an MCU, DC table, AC table
            (across * down, tables[chosen >> 4], tables[16 | chosen & 15])
            for (across, down), chosen in zip(sampling, segment[2:-3:2], strict=True)
        ]

    @staticmethod
    def _huffman_tables(cursor):
        tables = {}
        while not cursor.done():
            table = tables[cursor.number("B")] = {}
            code = 0
            for length, count in enumerate(cursor.take(16), 1):
                table |= {f"{code + n:0{length}b}": symbol for n, symbol in enumerate(cursor.take(count))}
                code = (code + count) * 2
        return tables

    def mcu_starts(self):
        """Decodes the scan, and gives each MCU's bit offset and DC predictors, and the padding by MCU."""
        data = self.entropy_data
        kept = [n for n in range(len(data)) if n == 0 or data[n - 1 : n + 1] != b"\xff\0"]
        bits, at = "".join(f"{data[n]:08b}" for n in kept), 0

        def coefficient(table):
            nonlocal at
            length = next(n for n in range(1, 17) if bits[at : at + n] in table)
            run, size = divmod(table[bits[at : at + length]], 16)
            at += length + size
            value = int(bits[at - size : at] or "0", 2)
            return run, value if value * 2 >= 2**size else value - 2**size + 1

        starts, predictors = [], [0] * len(self.components)
        paddings = {}
        for mcu in range(self.mcus_across * self.mcus_down):
            if mcu and self.restart_interval and mcu % self.restart_interval == 0:
                paddings[mcu], predictors = -at % 8, [0] * len(predictors)
                at += paddings[mcu] + 16
            starts.append((kept[at // 8] * 8 + at % 8, *predictors))
            for component, (blocks, dc_table, ac_table) in enumerate(self.components):
                for _ in range(blocks):
                    predictors[component] += coefficient(dc_table)[1]
                    place = 1
                    while place < 64 and (ac := coefficient(ac_table)) != (0, 0):
                        place += ac[0] + 1
        assert data[kept[ceil_div(at, 8)] :].startswith(b"\xff\xd9"), "the scan should end here"
        return starts, paddings


def seek_records(sample):
    """By field."""
    if not sample.seek_record.startswith(b"\0"):
        return {sample.main_image(): sample.seek_record}
    entry, records = Cursor(sample.seek_record[1:]), {}
    while not entry.done():
        field = entry.take(entry.varint()).decode()
        records[field] = entry.take(entry.varint())
    return records


def check_seek_points(sample, field=None):
    """Compares an image's record with a decode of its JPEG, and returns the interval and the points."""
    field = field or sample.main_image()
    jpeg, record = Jpeg(sample.members[field]), Cursor(seek_records(sample)[field])
    interval = record.number("B")
    assert interval % 2 == 0
    assert 0 < interval * sum(blocks for blocks, _, _ in jpeg.components) <= 96
    assert record.varint() == len(jpeg.entropy_data)
    columns = [(record.number("B"), record.number("h")) for _ in range(1 + len(jpeg.components))]
    assert all(width <= 24 for width, _ in columns)
    starts, paddings = jpeg.mcu_starts()
    expected = [start for n, start in enumerate(starts) if n % jpeg.mcus_across % interval == 0]
    inner = [bits for n, bits in paddings.items() if n % jpeg.mcus_across % interval]
    bits = sum(width for width, _ in columns) * (len(expected) - 1) + 3 * len(inner)
    packed = int.from_bytes(record.take(ceil_div(bits, 8)), "little")
    assert record.done()
    points = [(0,) * len(columns)]
    for _ in expected[1:]:
        values = []
        for width, base in columns:
            packed, value = divmod(packed, 2**width)
            values.append(base + value)
        points.append((points[-1][0] + values[0], *values[1:]))
    assert packed == sum(bits << 3 * n for n, bits in enumerate(inner))
    assert points == expected
    return interval, points
