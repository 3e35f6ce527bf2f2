#include "packer/input/table/headings.h"

#include <map>

#include "absl/strings/ascii.h"
#include "common/base/file_names.h"
#include "common/base/text.h"

namespace shardpack {
namespace {

// Ranks a heading as that of the path column: lower is more likely, and nothing if it is not one.
std::optional<int> PathRank(std::string_view word) {
  if (IsOneOf(word, {"path", "filepath", "imagepath", "imgpath", "file", "filename", "fname", "imagefile",
                     "imagename", "imgname", "image", "img", "source", "filepaths", "images", "paths",
                     "files", "filenames"}))
    return 0;
  if (IsOneOf(word, {"imageid", "imgid", "fileid"})) return 1;
  if (IsOneOf(word, {"id", "idcode", "key"})) return 2;
  return word == "name" ? std::optional(3) : std::nullopt;
}

std::optional<int> LabelRank(std::string_view word) {
  if (IsOneOf(word, {"label", "labels", "predictionstring"})) return 0;
  if (IsOneOf(word, {"class", "classes", "classname", "classid", "classidx", "classindex", "cls", "category",
                     "categoryid", "target", "labelname", "labelid", "wnid", "synset"}))
    return 1;
  return std::nullopt;
}

// The columns that share the best rank.
std::vector<size_t> BestRanked(const Record& header, std::optional<int> (*rank_of)(std::string_view),
                               size_t except) {
  std::map<int, std::vector<size_t>> ranked;
  for (size_t i = 0; i < header.cells.size(); ++i) {
    if (const std::optional<int> rank = rank_of(HeaderWord(header.cells[i])); rank && i != except)
      ranked[*rank].push_back(i);
  }
  return ranked.empty() ? std::vector<size_t>() : ranked.begin()->second;
}

}  // namespace

std::string HeaderWord(std::string_view cell) {
  std::string word = AsciiLower(cell);
  std::erase_if(word, [](unsigned char letter) { return letter < 0x80 && !absl::ascii_isalnum(letter); });
  return word;
}

std::optional<size_t> FindHeading(const Record& header, std::string_view name) {
  auto found = std::ranges::find(header.cells, name);
  if (found == header.cells.end()) found = std::ranges::find(header.cells, HeaderWord(name), HeaderWord);
  return found == header.cells.end() ? std::nullopt : std::optional<size_t>(found - header.cells.begin());
}

std::vector<size_t> FindPathHeadings(const Record& header) { return BestRanked(header, PathRank, SIZE_MAX); }

std::vector<size_t> FindLabelHeadings(const Record& header, size_t except) {
  return BestRanked(header, LabelRank, except);
}

std::optional<size_t> FindPathHeading(const Record& header) {
  const std::vector<size_t> best = FindPathHeadings(header);
  return best.empty() ? std::nullopt : std::optional(best[0]);
}

bool IsKnownHeading(std::string_view cell) {
  const std::string word = HeaderWord(cell);
  return PathRank(word) || LabelRank(word);
}

}  // namespace shardpack
