"""Lets conda's libhwy.so load beside a libgcc_s older than GCC 12's: relax_highway.py LIBRARY.

It wants one newer function, only to print half-precision vectors while debugging. We use it to choose
kernels and never print, so that import is made optional. finish.py checks that this still holds.
"""

import io
import sys
from pathlib import Path

from elftools.elf.elffile import ELFFile

FUNCTION, NEW_VERSION, OLD_VERSION = "__extendhfdf2", "GCC_12.0.0", "GCC_3.4"
WEAK_FUNCTION = 0x22


def main() -> None:
    path = Path(sys.argv[1]).resolve()
    data = bytearray(path.read_bytes())
    elf = ELFFile(io.BytesIO(data))

    needs = elf.get_section_by_name(".gnu.version_r")
    places, start = {}, needs["sh_offset"]
    for library, versions in needs.iter_versions():
        place = start + library["vn_aux"]
        for version in versions:
            places[version.name] = place
            place += version["vna_next"]
        start += library["vn_next"]
    if NEW_VERSION not in places:
        return
    new, old = places[NEW_VERSION], places[OLD_VERSION]
    for field in (0, 8):  # The hash and the name of an Elf64_Vernaux.
        data[new + field : new + field + 4] = data[old + field : old + field + 4]

    symbols = elf.get_section_by_name(".dynsym")
    number = [symbol.name for symbol in symbols.iter_symbols()].index(FUNCTION)
    data[symbols["sh_offset"] + number * symbols["sh_entsize"] + 4] = WEAK_FUNCTION
    # The old file is a hard link into the package cache.
    path.unlink()
    path.write_bytes(data)
    path.chmod(0o755)


if __name__ == "__main__":
    main()
