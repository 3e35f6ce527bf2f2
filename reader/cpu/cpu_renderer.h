#pragma once

#include <memory>

#include "reader/fill/renderer.h"

namespace shardpack {

// Renders one image after another, on the calling thread.
std::unique_ptr<Renderer> NewCpuRenderer();

}  // namespace shardpack
