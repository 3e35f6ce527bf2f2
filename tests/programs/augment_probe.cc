// Lets the Python tests draw and apply operations. It answers each line on standard input:
//
//   draw WIDTH HEIGHT COUNT STEPS           a line of OPERATIONS for each of COUNT seeds
//   apply CHANNELS WIDTH HEIGHT OPERATIONS  given the pixels after the line, "WIDTH HEIGHT" and the new
//   pixels
//
// A list is its length and its items, and an item is its place in its variant and its fields, all numbers
// except for a policy's string.
#include <exception>
#include <iostream>
#include <sstream>
#include <string>
#include <type_traits>
#include <vector>

#include "reader/cpu/canvas.h"
#include "reader/recipe/node.h"

namespace shardpack {
namespace {

namespace steps = shardread::steps;

// Calls `use` with the fields of a step, an operation or a part of one.
template <typename T, typename Use>
void WithFields(T& value, const Use& use) {
  if constexpr (std::is_same_v<T, steps::RandomResizedCrop>)
    use(value.size, value.scale, value.ratio, value.interpolation);
  else if constexpr (std::is_same_v<T, steps::Resize>)
    use(value.short_side, value.interpolation);
  else if constexpr (std::is_same_v<T, steps::RandomResize>)
    use(value.short_sides, value.max_side, value.scale, value.interpolation, value.rounding);
  else if constexpr (std::is_same_v<T, steps::RandomSizeCrop>)
    use(value.min_size, value.max_size, value.diagonal);
  else if constexpr (std::is_same_v<T, steps::ResizeTo>)
    use(value.size, value.interpolation);
  else if constexpr (std::is_same_v<T, steps::CenterCrop> || std::is_same_v<T, steps::PadTo>)
    use(value.size, value.fill);
  else if constexpr (std::is_same_v<T, steps::RandomCrop>)
    use(value.size, value.padding, value.padding_mode, value.fill);
  else if constexpr (std::is_same_v<T, steps::RandomAffine>)
    use(value.degrees, value.translate, value.scale, value.shear, value.interpolation, value.fill);
  else if constexpr (std::is_same_v<T, steps::ColorJitter>)
    use(value.brightness, value.contrast, value.saturation, value.hue);
  else if constexpr (std::is_same_v<T, steps::Solarize>)
    use(value.threshold);
  else if constexpr (std::is_same_v<T, steps::GaussianBlur>)
    use(value.radius, value.kernel_size);
  else if constexpr (std::is_same_v<T, steps::AutoAugment>)
    use(value.policy, value.interpolation, value.fill);
  else if constexpr (std::is_same_v<T, steps::TrivialAugmentWide>)
    use(value.interpolation, value.fill);
  else if constexpr (std::is_same_v<T, steps::RandAugment>)
    use(value.config, value.interpolation, value.fill);
  else if constexpr (std::is_same_v<T, steps::RandomApply>)
    use(value.steps, value.chance);
  else if constexpr (requires { value.steps; })
    use(value.steps);
  else if constexpr (requires { value.chance; })
    use(value.chance);
  else if constexpr (std::is_same_v<T, shardread::Size>)
    use(value.height, value.width);
  else if constexpr (std::is_same_v<T, shardread::Range>)
    use(value.least, value.most);
  else if constexpr (std::is_same_v<T, shardread::Shift>)
    use(value.x, value.y);
  else if constexpr (std::is_same_v<T, shardread::Fill>)
    use(value.color, value.mask);
  else if constexpr (std::is_same_v<T, op::Crop>)
    use(value.box.x, value.box.y, value.box.width, value.box.height);
  else if constexpr (std::is_same_v<T, op::Resize>)
    use(value.size.width, value.size.height, value.filter);
  else if constexpr (std::is_same_v<T, op::Pad>)
    use(value.left, value.top, value.right, value.bottom, value.reflect, value.fill);
  else if constexpr (std::is_same_v<T, op::Warp>)
    use(value.matrix, value.filter, value.fill);
  else if constexpr (std::is_same_v<T, op::Adjust>)
    use(value.kind, value.amount);
  else if constexpr (std::is_same_v<T, op::Blur>)
    use(value.sigma, value.kernel_size);
  else
    static_assert(std::is_empty_v<T>);
}

template <typename T>
void Read(std::istream& in, T& value);

template <size_t kIndex = 0, typename... Types>
void ReadAlternative(std::istream& in, size_t index, std::variant<Types...>& value) {
  if constexpr (kIndex < sizeof...(Types)) {
    if (index == kIndex) return Read(in, value.template emplace<kIndex>());
    ReadAlternative<kIndex + 1>(in, index, value);
  } else {
    in.setstate(std::ios::failbit);
  }
}

template <typename T>
T Next(std::istream& in) {
  T value{};
  in >> value;
  return value;
}

template <typename T>
void Read(std::istream& in, T& value) {
  if constexpr (std::is_same_v<T, std::string>) {
    in >> value;
  } else if constexpr (std::is_floating_point_v<T>) {
    value = Next<double>(in);
  } else if constexpr (std::is_scalar_v<T>) {
    value = static_cast<T>(Next<int>(in));
  } else if constexpr (std::is_same_v<T, std::vector<shardread::Step>>) {
    std::vector<shardread::StepAccess::Held> all;
    Read(in, all);
    for (auto& held : all) std::visit([&](auto& step) { value.emplace_back(step); }, held);
  } else if constexpr (requires { value.index(); }) {
    ReadAlternative(in, Next<size_t>(in), value);
  } else if constexpr (requires { value.begin(); }) {
    if constexpr (requires { value.resize(0); }) value.resize(Next<size_t>(in));
    for (auto& item : value) Read(in, item);
  } else {
    WithFields(value, [&](auto&... fields) { (Read(in, fields), ...); });
  }
}

template <typename T>
void Write(T& value) {
  if constexpr (std::is_scalar_v<T>) {
    std::cout << static_cast<double>(value) << ' ';
  } else if constexpr (requires { value.index(); }) {
    std::cout << value.index() << ' ';
    std::visit([](auto& held) { Write(held); }, value);
  } else if constexpr (requires { value.begin(); }) {
    if constexpr (requires { value.resize(0); }) std::cout << value.size() << ' ';
    for (auto& item : value) Write(item);
  } else {
    WithFields(value, [](auto&... fields) { (Write(fields), ...); });
  }
}

// With `as_view`, the number is the seed of a row in a batch. Otherwise it says how many seeds to try.
absl::Status Draw(std::istream& request, bool as_view) {
  const ImageSize image = {Next<int>(request), Next<int>(request)};
  const auto count = Next<uint64_t>(request);
  std::vector<shardread::Step> list;
  Read(request, list);
  if (!request) return InvalidArgument("cannot parse the steps");
  ASSIGN_OR_RETURN(const Sequence sequence, Sequence::Make(list));
  for (uint64_t turn = 0; turn < (as_view ? 1 : count); ++turn) {
    std::vector<Operation> operations;
    const Random clip = as_view ? Random(Purpose::kView, {count, 0}) : Random(Purpose::kAugment, {turn});
    const Random frame(Purpose::kAugment, {turn, 1});
    RETURN_IF_ERROR(sequence.Draw(image, clip, frame, operations).status());
    Write(operations);
    std::cout << '\n';
  }
  return absl::OkStatus();
}

absl::Status Apply(std::istream& request, Canvas& rgb, Canvas& mask) {
  const auto channels = Next<std::streamsize>(request);
  const ImageSize image = {Next<int>(request), Next<int>(request)};
  std::vector<Operation> operations;
  Read(request, operations);
  Canvas& canvas = channels == 1 ? mask : rgb;
  std::cin.read(reinterpret_cast<char*>(canvas.Reset(image)), channels * image.width * image.height);
  if (!request || !std::cin) return InvalidArgument("cannot parse the operations or the pixels");
  canvas.Apply(operations);
  const auto [width, height] = canvas.size();
  std::cout << width << ' ' << height << '\n';
  std::cout.write(reinterpret_cast<char*>(canvas.pixels()), channels * width * height);
  return absl::OkStatus();
}

int Serve() {
  std::ios::sync_with_stdio(false);
  std::cout.precision(17);
  Canvas rgb(Canvas::Content::kRgb), mask(Canvas::Content::kMask);
  for (std::string line; std::getline(std::cin, line); std::cout.flush()) {
    std::istringstream request(line);
    const auto verb = Next<std::string>(request);
    const absl::Status status = verb == "apply" ? Apply(request, rgb, mask) : Draw(request, verb == "view");
    if (!status.ok()) {
      std::cerr << status << '\n';
      return 1;
    }
  }
  return 0;
}

}  // namespace
}  // namespace shardpack

int main() {
  try {
    return shardpack::Serve();
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
