"""The version, the .deb, and the build inside another project. tools/package/check.sh has the slow checks."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from support import PREFIX, ROOT, run

BUILD = PREFIX.parent


def output_of(*command, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def version():
    return run("--version").stdout.split()[1]


def test_the_header_the_soname_and_pkg_config_give_the_commands_version(version):
    major, minor, patch = version.split(".")
    macros = output_of("c++", "-E", "-dM", "-x", "c++", PREFIX / "include" / "shardread" / "version.h")
    found = dict(re.findall(r"#define SHARDREAD_VERSION(\w*) (.*)", macros))
    assert found == {"": f'"{version}"', "_MAJOR": major, "_MINOR": minor, "_PATCH": patch}
    assert f"soname: [libshardread.so.{major}.{minor}]" in output_of(
        "readelf", "-d", PREFIX / "lib/libshardread.so"
    )
    found_here = {**os.environ, "PKG_CONFIG_PATH": str(PREFIX / "lib" / "pkgconfig")}
    assert output_of("pkg-config", "--modversion", "shardread", env=found_here).strip() == version


@pytest.mark.parametrize(
    ("kind", "command"), [("DEBIAN", "apt-get install g++"), ("CONDA", "micromamba create")]
)
def test_the_manual_lists_every_library_that_the_build_asks_for(kind, command):
    files = [ROOT / "cmake" / "Dependencies.cmake"]
    for folder in ("common", "packer", "reader", "tools/cli"):
        files += (ROOT / folder).rglob("CMakeLists.txt")
    text = "".join(file.read_text() for file in files)
    needed = " ".join(re.findall(rf"shardpack_require\(.* {kind} ([^A-Z)]+)", text)).split()
    manual = (ROOT / "docs/guides/installing.md").read_text().replace("\\\n", "")
    (line,) = (line for line in manual.splitlines() if command in line)
    assert len(needed) > 10
    assert set(needed) - set(line.split()) == set()


def test_the_deb_has_its_files_and_dependencies_and_no_run_path(tmp_path, version):
    if not (BUILD / "CPackConfig.cmake").exists() or not all(map(shutil.which, ["dpkg-shlibdeps", "file"])):
        pytest.skip("needs the build folder around the prefix, dpkg-dev and file")
    quick = ["-D", "CPACK_DEBIAN_COMPRESSION_TYPE=gzip", "-D", "CPACK_COMPONENTS_ALL=Unspecified"]
    output_of("cpack", "-B", tmp_path, *quick, cwd=BUILD, umask=0o077)
    (deb,) = tmp_path.glob(f"shardpack_{version}_*.deb")
    depends = output_of("dpkg-deb", "--field", deb, "Depends")
    assert all(name in depends for name in ("libabsl", "libarchive", "libcurl", "libjpeg", "libstdc++"))
    assert not any(name in depends for name in ("cuda", "nccl", "python"))

    modes = {line[:10] for line in output_of("dpkg-deb", "--contents", deb).splitlines()}
    assert modes == {"drwxr-xr-x", "-rwxr-xr-x", "-rw-r--r--", "lrwxrwxrwx"}
    output_of("dpkg-deb", "--extract", deb, tmp_path / "unpacked")
    usr = tmp_path / "unpacked" / "usr"
    assert os.listdir(usr.parent) == ["usr"]
    assert set(os.listdir(usr)) == {"bin", "include", "lib", "share"}
    assert sorted(os.listdir(usr / "include/shardread")) == sorted(os.listdir(PREFIX / "include/shardread"))
    assert (usr / "lib/cmake/shardread/shardread-config.cmake").exists()
    assert "Apache-2.0" in (usr / "share/doc/shardpack/copyright").read_text()
    assert "PATH)" not in output_of("readelf", "-d", usr / "bin/shardpack", usr / "lib/libshardread.so")
    found_here = {**os.environ, "PKG_CONFIG_PATH": str(usr / "lib" / "pkgconfig")}
    assert output_of("pkg-config", "--cflags", "--libs", "shardread", env=found_here).split() == [
        "-lshardread"
    ]


def sources_of(unit):
    """CMake compiles a folder through a file that only includes the folder's sources."""
    return re.findall(r'#include "(.+)"', Path(unit).read_text()) if "/Unity/" in unit else [unit]


class Parent:
    """Another project, configured around this checkout."""

    def __init__(self, folder):
        self.folder, self.build = folder, folder / "build"
        shutil.copy(ROOT / "tools" / "package" / "parent" / "CMakeLists.txt", folder)
        shutil.copy(ROOT / "examples" / "stream" / "stream.cc", folder)
        self.configure(
            "-GNinja",
            f"-DFETCHCONTENT_SOURCE_DIR_SHARDPACK={ROOT}",
            "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON",
            "-DCMAKE_CXX_FLAGS=-ffast-math",
        )

    def configure(self, *options):
        output_of("cmake", "-S", self.folder, "-B", self.build, *options)
        commands = json.loads((self.build / "compile_commands.json").read_text())
        self.flags = {
            file: entry["command"].split() for entry in commands for file in sources_of(entry["file"])
        }
        self.cache = (self.build / "CMakeCache.txt").read_text()
        self.installs = "".join(path.read_text() for path in self.build.rglob("cmake_install.cmake"))


def test_a_parent_keeps_its_settings_and_gets_only_the_reader_unless_it_asks(tmp_path):
    parent = Parent(tmp_path)
    own = parent.flags.pop(str(tmp_path / "stream.cc"))
    assert [flag for flag in own if re.match("-[DOWfs]", flag)] in (
        ["-ffast-math"],
        ["-ffast-math", "-std=gnu++17"],
    )
    assert "CMAKE_BUILD_TYPE:STRING=\n" in parent.cache
    for name in (
        "CMAKE_PROJECT_VERSION",
        "CMAKE_INSTALL_LIBDIR",
        "CPACK",
        "CMAKE_CUDA",
        "LibArchive",
        "matio",
        "CLI11",
    ):
        assert f"\n{name}" not in parent.cache
    assert "libshardread" not in parent.installs
    assert {os.path.relpath(file, ROOT).split("/")[0] for file in parent.flags} == {"common", "reader"}
    for flags in parent.flags.values():
        assert {"-O3", "-std=c++20"} <= set(flags)
        assert flags.index("-ffast-math") < flags.index("-fno-fast-math") < flags.index("-ffp-contract=off")

    parent.configure("-DSHARDPACK_COMMAND=ON", "-DSHARDPACK_INSTALL=ON", "-DCMAKE_BUILD_TYPE=Debug")
    assert "-O3" not in parent.flags[str(ROOT / "tools" / "cli" / "main.cc")]
    assert "libshardread" in parent.installs
    assert "bin/shardpack" in parent.installs
