#include "reader/recipe/rand_augment.h"

#include <algorithm>
#include <span>
#include <string>

#include "absl/strings/numbers.h"
#include "common/base/text.h"
#include "common/base/units.h"

namespace shardpack {
namespace {

using Kind = op::Adjust::Kind;

constexpr std::array<Augmentation, 15> StandardSet(Rule bits, Rule threshold, Rule factor) {
  return {{{Rule::kPlain, Kind::kAutoContrast},
           {Rule::kPlain, Kind::kEqualize},
           {Rule::kPlain, Kind::kInvert},
           {bits, Kind::kPosterize},
           {threshold, Kind::kSolarize},
           {Rule::kAddend, Kind::kSolarizeAdd},
           {factor, Kind::kSaturation},
           {factor, Kind::kContrast},
           {factor, Kind::kBrightness},
           {factor, Kind::kSharpness},
           {Rule::kRotate},
           {Rule::kShearX},
           {Rule::kShearY},
           {Rule::kTranslateX},
           {Rule::kTranslateY}}};
}

constexpr auto kOriginalSet = StandardSet(Rule::kBits, Rule::kThreshold, Rule::kFactor);
constexpr auto kRisingSet = StandardSet(Rule::kRisingBits, Rule::kRisingThreshold, Rule::kRisingFactor);

// The first three, unweighted, are the set "3a".
constexpr Augmentation kThreeAugmentSet[] = {
    {Rule::kRisingThreshold, Kind::kSolarize, 6},
    {Rule::kDesaturation, Kind::kSaturation, 6},
    {Rule::kRadius, Kind::kBlur, 6},
    {Rule::kRotate, {}, 3},
    {Rule::kShearX, {}, 2},
    {Rule::kShearY, {}, 2},
    {Rule::kPlain, Kind::kAutoContrast},
    {Rule::kPlain, Kind::kEqualize},
    {Rule::kPlain, Kind::kInvert},
    {Rule::kRisingBits, Kind::kPosterize},
    {Rule::kRisingFactor, Kind::kSaturation},
    {Rule::kRisingFactor, Kind::kContrast},
    {Rule::kRisingFactor, Kind::kBrightness},
    {Rule::kRisingFactor, Kind::kSharpness},
};

constexpr Augmentation kWeightedSet[] = {
    {Rule::kRotate, {}, 60},
    {Rule::kShearX, {}, 40},
    {Rule::kShearY, {}, 40},
    {Rule::kTranslateX, {}, 20},
    {Rule::kTranslateY, {}, 20},
    {Rule::kPlain, Kind::kAutoContrast, 5},
    {Rule::kRisingFactor, Kind::kSaturation, 5},
    {Rule::kRisingFactor, Kind::kSharpness, 5},
    {Rule::kPlain, Kind::kEqualize},
    {Rule::kPlain, Kind::kInvert},
    {Rule::kRisingBits, Kind::kPosterize},
    {Rule::kRisingThreshold, Kind::kSolarize},
    {Rule::kAddend, Kind::kSolarizeAdd},
    {Rule::kRisingFactor, Kind::kContrast},
    {Rule::kRisingFactor, Kind::kBrightness},
};

constexpr double kMostDeviation = 100;  // Beyond it, magnitudes are uniform.
constexpr int kMostWholeNumber = 1000;

struct Settings {
  std::optional<double> magnitude, layers, chance, deviation, most_magnitude;
  std::string_view set;
  bool rising = false;
};

std::optional<double> ParseNumber(std::string_view text, bool whole) {
  if (whole) return ParseInteger<int>(text);
  double number = 0;
  if (!absl::SimpleAtod({text.data(), text.size()}, &number)) return std::nullopt;
  return number;
}

// As in timm, the first of a repeated t, mstd or mmax counts, and the last of the others.
absl::Status ParsePart(std::string_view part, Settings& settings) {
  if (part.starts_with('t')) {
    if (part != "t3a" && part != "t3aw" && part != "tweights") {
      return InvalidArgument("names no set of timm's in \"%s\"; use t3a, t3aw or tweights, or leave it out",
                             Printable(part));
    }
    if (settings.set.empty()) settings.set = part;
    return absl::OkStatus();
  }
  const std::string_view key = part.substr(0, part.find_first_of("0123456789")),
                         text = part.substr(key.size());
  const bool whole = key == "m" || key == "n" || key == "mmax";
  if (!whole && key != "p" && key != "mstd" && key != "inc") {
    return InvalidArgument(
        "has the unknown key \"%s\"; use m, n, p, mstd, mmax or inc, each with a number, or t; for anything "
        "else, use a Python transform",
        Printable(key));
  }
  const std::optional<double> value = ParseNumber(text, whole);
  if (whole && (!value || *value > kMostWholeNumber)) {
    return InvalidArgument("has \"%s\"; follow %s with a whole number from 0 to %d", Printable(part),
                           Printable(key), kMostWholeNumber);
  }
  if (!value) return InvalidArgument("has \"%s\"; follow %s with a number", Printable(part), Printable(key));
  if (key == "m") settings.magnitude = value;
  if (key == "n") settings.layers = value;
  if (key == "p") settings.chance = value;
  if (key == "mstd" && !settings.deviation) settings.deviation = value;
  if (key == "mmax" && !settings.most_magnitude) settings.most_magnitude = value;
  if (key == "inc") settings.rising = true;  // Even with 0, as in timm 1.0.27, so pixels stay the same.
  return absl::OkStatus();
}

absl::StatusOr<Settings> ParseSettings(std::string_view config) {
  if (config != "rand" && !config.starts_with("rand-")) {
    return InvalidArgument(
        "is not a RandAugment string such as \"rand-m9-mstd0.5-inc1\"; give a policy to AutoAugment, and for "
        "AugMix use timm's own as a Python transform");
  }
  Settings settings;
  for (size_t dash = config.find('-'); dash != config.npos; dash = config.find('-')) {
    config.remove_prefix(dash + 1);
    const std::string_view part = config.substr(0, config.find('-'));
    if (!part.empty()) RETURN_IF_ERROR(ParsePart(part, settings));
  }
  return settings;
}

std::span<const Augmentation> ChoicesOf(const Settings& settings) {
  if (settings.set == "t3a") return std::span(kThreeAugmentSet).first(3);
  if (settings.set == "t3aw") return kThreeAugmentSet;
  if (settings.set == "tweights") return kWeightedSet;
  return settings.rising ? kRisingSet : kOriginalSet;
}

}  // namespace

absl::StatusOr<RandAugmentPolicy> RandAugmentPolicy::Parse(std::string_view config) {
  const std::string subject = absl::StrFormat("RandAugment's config \"%s\" ", Printable(config));
  const absl::StatusOr<Settings> settings = ParseSettings(config);
  if (!settings.ok()) return Annotate(settings.status(), subject);

  RandAugmentPolicy policy;
  policy.choices_ = ChoicesOf(*settings);
  policy.weighted_ = settings->set == "t3aw" || settings->set == "tweights";
  policy.layers_ = static_cast<int>(settings->layers.value_or(policy.layers_));
  policy.chance_ = settings->chance.value_or(policy.chance_);
  policy.magnitude_ = settings->magnitude.value_or(policy.magnitude_);
  policy.deviation_ = settings->deviation.value_or(policy.deviation_);
  if (const double most = settings->most_magnitude.value_or(0); most > 0) policy.most_magnitude_ = most;
  if (policy.weighted_ && policy.layers_ > std::ssize(policy.choices_)) {
    return InvalidArgument("%sasks for %d different operations of %d; lower n", subject, policy.layers_,
                           policy.choices_.size());
  }
  return policy;
}

const Augmentation& RandAugmentPolicy::Choose(Random& random, uint32_t& taken) const {
  if (!weighted_) return choices_[random.Below(choices_.size())];
  const auto weight = [&](size_t i) { return (taken >> i & 1) != 0 ? 0 : choices_[i].weight; };
  int total = 0;
  for (size_t i = 0; i < choices_.size(); ++i) total += weight(i);
  auto left = static_cast<int>(random.Below(total));
  size_t chosen = 0;
  while (left >= weight(chosen)) left -= weight(chosen++);
  taken |= 1u << chosen;
  return choices_[chosen];
}

std::optional<Operation> RandAugmentPolicy::DrawLayer(ImageSize image, Random& random,
                                                      uint32_t& taken) const {
  const Augmentation& choice = Choose(random, taken);
  if (random.Uniform() >= chance_) return std::nullopt;
  const double magnitude =
      deviation_ > kMostDeviation ? random.Uniform(0, magnitude_) : Perturbed(magnitude_, deviation_, random);
  return TimmOperation(choice, std::clamp(magnitude, 0.0, most_magnitude_), random, image);
}

}  // namespace shardpack
