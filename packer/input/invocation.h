#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "packer/input/option_spelling.h"

namespace shardpack {

// How the user started a pack, so that a message can offer a changed command that is ready to paste.
struct Invocation {
  // Names and values. A switch has the value "yes" in Python's spelling, and none in the command's.
  using Options = std::vector<std::pair<std::string, std::string>>;

  std::vector<std::string> sources;
  std::string output;
  Options options;
  OptionSpelling spell;
  bool is_dry_run = false;  // No sample will be read, and nothing may be written.

  // Two lines for the end of a message: "`purpose`, run:", and the command. The `added` options replace those
  // of the same names, those that are `dropped`, and any that patterns make needless. Outside a pack, it
  // names just the added options.
  std::string Offer(std::string_view purpose, const Options& added,
                    const std::vector<std::string>& dropped = {}) const;
  // The same for a warning, after which the pack goes on. So this command replaces what the pack makes.
  std::string OfferInstead(std::string_view purpose, Options added) const;
};

// The options alone, as they are typed.
std::string SpellOptions(const Invocation::Options& options, OptionSpelling spell);

}  // namespace shardpack
