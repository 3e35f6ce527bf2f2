#include "packer/input/local/boxes/box_faults.h"

#include <cmath>

#include "common/base/units.h"

namespace shardpack {

absl::Status BoxFaults::LeaveOut(const std::string& place, const std::string& cause) {
  if (++left_out_ == 1) first_ = place + ": " + cause;
  return Report(place + ": " + cause, "leaving it out");
}

absl::Status BoxFaults::Add(const SampleObjects::Object& box, double slack,
                            const std::function<std::string()>& place, SampleObjects& image) {
  const auto described = [&](const char* fault) {
    const std::string size = image.width > 1 ? absl::StrFormat("of %g x %g pixels", image.width, image.height)
                             : image.width == 1 ? ", which reaches from 0 to 1"
                                                : "";
    return absl::StrFormat("the box of %g x %g at (%g, %g) %s its image%s%s", box.width, box.height, box.x,
                           box.y, fault, size.starts_with("of") ? " " : "", size);
  };
  constexpr double kEndless = 1e30;
  if (!(std::abs(box.x) + std::abs(box.y) + std::abs(box.width) + std::abs(box.height) < kEndless))
    return LeaveOut(place(), "the box holds a value that is not a number");
  if (box.width <= 0 || box.height <= 0)
    return LeaveOut(place(), absl::StrFormat("the box of %g x %g is empty", box.width, box.height));
  // If the image's size is not known yet, the sample's builder checks the far edges.
  const double width = image.width > 0 ? image.width : kEndless,
               height = image.height > 0 ? image.height : kEndless;
  const double right = box.x + box.width, bottom = box.y + box.height;
  if (right <= 0 || bottom <= 0 || box.x >= width || box.y >= height)
    return LeaveOut(place(), described("lies outside"));
  image.objects.push_back(box);
  ++kept_;
  if (std::max({-box.x, -box.y, right - width, bottom - height}) <= slack) return absl::OkStatus();
  ++cut_;
  return Report(place() + ": " + described("lies partly outside"), "readers cut it to the image");
}

absl::Status BoxFaults::Report(const std::string& fault, const char* action) {
  constexpr uint64_t kNamed = 20;
  if (context_.strict)
    return Damaged("%s; mend it, or pack without %s", fault, context_.spell.Switch("strict"));
  if (left_out_ + cut_ <= kNamed) context_.log(absl::StrFormat("warning: %s; %s", fault, action));
  return absl::OkStatus();
}

absl::Status BoxFaults::Finish(std::vector<std::string>& notes) const {
  if (kept_ == 0 && left_out_ > 0)
    return Damaged("no box can be used, as in %s; mend the annotations", first_);
  if (left_out_ > 0) notes.push_back("Left out " + Quantity(left_out_, "bad box", "bad boxes"));
  if (cut_ > 0) notes.push_back("Packed " + Quantity(cut_, "box", "boxes") + " partly outside the image");
  return absl::OkStatus();
}

}  // namespace shardpack
