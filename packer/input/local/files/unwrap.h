// Works out from its members' names how an archive is organised.
#pragma once

#include "packer/input/input_options.h"
#include "packer/input/local/files/inventory.h"

namespace shardpack {

// Whether a tar would be misread as a folder of images: it has labels in .cls members, no images, or
// several images to a key.
bool LooksLikeWebDataset(const Root& root, const Inventory& inventory);

// Takes the folders that enclose an archive's whole content out of its paths, so that the archive of a
// folder gives the same samples as the folder.
void Unwrap(Root& root, Inventory& inventory, Layout layout);

}  // namespace shardpack
