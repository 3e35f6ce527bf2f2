#pragma once

#include "shardread/error.h"
#include "tests/support/test.h"

namespace shardpack::testing {

template <typename Call>
void CheckThrows(const Call& call, shardread::ErrorCode code, const std::string& part) {
  try {
    call();
    FAIL("no error; expected " << part);
  } catch (const shardread::Error& error) {
    CHECK(error.code() == code);
    CHECK_CONTAINS(error.what(), part);
  }
}

}  // namespace shardpack::testing
