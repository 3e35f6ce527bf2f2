#!/usr/bin/env bash
# Installs what is missing, builds, and runs every test. Arguments go to CMake.
# SHARDPACK_TEST_DATA may name a folder of real images; the tests that need it skip without it.
set -euo pipefail
# shellcheck source=tools/environment.sh
source "$(dirname "$0")/environment.sh"

prepare_tests
build_and_install "${everything[@]}" "$@"
ctest --test-dir "$build" --parallel "$test_jobs" --output-on-failure --no-tests=error
run_pytest tests/python
