#include "common/codec/sniff.h"

#include <algorithm>
#include <optional>
#include <span>
#include <string>

#include "common/base/text.h"
#include "common/codec/big_endian.h"

namespace shardpack {
namespace {

using namespace std::string_view_literals;

struct Signature {
  std::string_view start;
  const char* name;
};

constexpr Signature kOtherImages[] = {
    {"\xFF\x0A", "JPEG XL"},
    {"\0\0\0\x0CJXL "sv, "JPEG XL"},
    {"\xFF\x4F\xFF\x51", "JPEG 2000"},
    {"\0\0\0\x0CjP  "sv, "JPEG 2000"},
    {"II\xBC", "JPEG XR"},
    {"8BPS", "Photoshop"},
    {"v/1\x01", "OpenEXR"},
    {"qoif", "QOI"},
    {"\0\0\1\0"sv, "ICO"},
    {"P7\n", "PAM"},
    {"PF\n", "PFM"},
    {"Pf\n", "PFM"},
};

constexpr Signature kOtherFiles[] = {
    {"%PDF", "a PDF"},
    {"PK\3\4", "a zip archive"},
    {"\x1F\x8B", "gzip data"},
    {"\x93NUMPY", "a NumPy array"},
    {"\0\5\x16\7"sv, "macOS metadata"},
    {"version https://git-lfs", "a Git LFS pointer"},
};

const char* Lookup(std::span<const Signature> signatures, std::string_view bytes) {
  for (const Signature& signature : signatures) {
    if (bytes.starts_with(signature.start)) return signature.name;
  }
  return nullptr;
}

bool HasAt(std::string_view bytes, size_t at, std::string_view text) {
  return at <= bytes.size() && bytes.substr(at).starts_with(text);
}

bool HasOneOfAt(std::string_view bytes, size_t at, std::string_view characters) {
  return at < bytes.size() && characters.find(bytes[at]) != std::string_view::npos;
}

// HEIC, AVIF and MP4 share a container, which opens with a list of brands.
bool HasBrand(std::string_view bytes, std::initializer_list<std::string_view> wanted) {
  if (!HasAt(bytes, 4, "ftyp")) return false;
  const std::string_view brands = bytes.substr(0, std::min(BigEndian(bytes.substr(0, 4)), 256u));
  return std::ranges::any_of(wanted,
                             [&](auto brand) { return brands.find(brand) != std::string_view::npos; });
}

std::optional<ImageFormat> DecodableFormat(std::string_view bytes) {
  if (bytes.starts_with("\xFF\xD8\xFF")) return ImageFormat::kJpeg;
  if (bytes.starts_with("\x89PNG")) return ImageFormat::kPng;
  if (bytes.starts_with("RIFF") && HasAt(bytes, 8, "WEBP")) return ImageFormat::kWebp;
  if (HasBrand(bytes, {"avif", "avis"})) return ImageFormat::kAvif;
  if (bytes.starts_with("GIF87a") || bytes.starts_with("GIF89a")) return ImageFormat::kGif;
  for (const std::string_view start : {"II*\0"sv, "MM\0*"sv, "II+\0"sv, "MM\0+"sv}) {
    if (bytes.starts_with(start)) return ImageFormat::kTiff;
  }
  // Text can start with these letters too, but lacks the zeros of the header's size.
  if (bytes.starts_with("BM") && HasAt(bytes, 15, "\0\0\0"sv)) return ImageFormat::kBmp;
  if (bytes.starts_with('P') && HasOneOfAt(bytes, 1, "123456") && HasOneOfAt(bytes, 2, " \t\n\v\f\r#")) {
    return ImageFormat::kPnm;
  }
  return std::nullopt;
}

const char* OtherContent(std::string_view bytes) {
  if (const char* name = Lookup(kOtherFiles, bytes)) return name;
  if (HasAt(bytes, 4, "ftyp")) return "a video";
  const std::string start = AsciiLower(bytes.substr(0, 512));
  const auto has = [&](std::string_view text) { return start.find(text) != std::string::npos; };
  if (has("<html") || has("<!doctype html")) return "HTML";
  if (has("<svg")) return "an SVG drawing";
  if (has("<?xml")) return "XML";
  const auto is_text = [](uint8_t byte) { return byte >= ' ' || (byte >= '\t' && byte <= '\r'); };
  return std::all_of(start.begin(), start.end(), is_text) && IsUtf8(start) ? "text" : nullptr;
}

}  // namespace

absl::StatusOr<ImageFormat> SniffFormat(std::string_view bytes) {
  if (const std::optional<ImageFormat> format = DecodableFormat(bytes)) return *format;
  if (bytes.empty()) return Damaged("the file is empty");

  const char* image = Lookup(kOtherImages, bytes);
  if (HasBrand(bytes, {"heic", "heix", "mif1", "msf1"})) image = "HEIC";
  if (image != nullptr) return Unsupported("%s images are not supported", image);

  if (bytes.find_first_not_of('\0') == std::string_view::npos) return Damaged("the file holds only zeros");
  if (const char* content = OtherContent(bytes)) return Damaged("not an image (it looks like %s)", content);
  return Damaged("not an image in a known format (it starts with 0x%0*X)",
                 2 * static_cast<int>(bytes.substr(0, 4).size()), BigEndian(bytes.substr(0, 4)));
}

}  // namespace shardpack
